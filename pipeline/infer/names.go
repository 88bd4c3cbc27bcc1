package infer

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"tarn/pipeline/bronze"
	"tarn/pipeline/project"
)

// snakeCase turns "Order ID", orderID and "Growth %" into order_id and growth_pct.
func snakeCase(name string) string {
	runes := []rune(strings.NewReplacer("%", " pct ", "#", " no ", "'", "", "’", "").Replace(norm.NFKC.String(name)))
	var words strings.Builder
	for i, r := range runes {
		if i > 0 && unicode.IsUpper(r) && (unicode.IsLower(runes[i-1]) ||
			unicode.IsUpper(runes[i-1]) && i+2 < len(runes) && unicode.IsLower(runes[i+1]) && unicode.IsLower(runes[i+2])) {
			words.WriteByte(' ')
		}
		words.WriteRune(unicode.ToLower(r))
	}
	return strings.Join(strings.FieldsFunc(words.String(), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r)
	}), "_")
}

func columnNames(profiles []*profile) []string {
	names, taken := make([]string, len(profiles)), map[string]bool{}
	for i, c := range profiles {
		base := cmp.Or(snakeCase(c.Name), "column_"+strconv.Itoa(i+1))
		if base[0] >= '0' && base[0] <= '9' {
			base = "col_" + base
		}
		names[i] = base
		for n := 2; taken[names[i]]; n++ {
			names[i] = base + "_" + strconv.Itoa(n)
		}
		taken[names[i]] = true
	}
	return names
}

func hasWord(name string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains("_"+name+"_", "_"+word+"_") })
}

func isIdentifier(name string) bool {
	last := name[strings.LastIndexByte(name, '_')+1:]
	return hasWord(last, "id", "key", "no", "nr", "number", "code", "sku", "uuid", "guid", "ref")
}

// isCodeName reports whether a column holds digits that may start with a zero, even if none has yet.
func isCodeName(name string) bool {
	return hasWord(name, "zip", "zipcode", "postal", "postcode", "plz", "phone", "telephone", "fax", "ssn", "ean",
		"upc", "isbn")
}

func isMoney(name string) bool {
	return hasWord(name, "price", "amount", "cost", "revenue", "total", "subtotal", "sales", "tax", "vat", "fee",
		"freight",
		"balance", "salary", "profit", "usd", "eur", "gbp")
}

func looksPersonal(name string) bool {
	return hasWord(name, "email", "e_mail", "phone", "telephone", "mobile_number", "fax", "first_name", "last_name",
		"firstname", "lastname", "surname", "full_name", "contact_name", "customer_name", "birth", "birthday", "dob", "ssn",
		"passport", "iban", "card_number", "street", "ip") || name == "address" || strings.HasSuffix(name, "_address")
}

// nameWords returns the words of a file's or a folder's name, less those that tell one export from the next.
func nameWords(name string) []string {
	name = strings.TrimSuffix(strings.TrimSuffix(name, ".gz"), ".GZ")
	ascii := strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII {
			return -1
		}
		return r
	}, norm.NFKD.String(strings.TrimSuffix(name, path.Ext(name))))
	var words []string
	for word := range strings.SplitSeq(snakeCase(ascii), "_") {
		if word = strings.Trim(word, "0123456789"); len(word) > 1 {
			words = append(words, word)
		}
	}
	return words
}

// stem is what the files of one export have in common.
func stem(file string) string {
	return path.Join(path.Dir(file), strings.Join(nameWords(path.Base(file)), "_"))
}

// sourceName is the words that all the files' names have, or else those of a folder that they are in.
func sourceName(files []bronze.Arrival) string {
	const longest = 60
	generic := []string{"", "landing", "exports", "export", "data", "files", "downloads", "input", "tmp"}
	for up := range 3 {
		var shared []string
		for i, file := range files {
			level := file.Name
			for range up {
				level = path.Dir(level)
			}
			words := nameWords(path.Base(level))
			if i == 0 {
				shared = words
			}
			shared = slices.DeleteFunc(shared, func(word string) bool { return !slices.Contains(words, word) || word == "part" })
		}
		if name := strings.Join(shared, "_"); name != "" && (up == 0 || !slices.Contains(generic, name)) {
			return strings.TrimRight(name[:min(len(name), longest)], "_")
		}
	}
	base, _, _ := strings.Cut(path.Base(files[0].Name), ".")
	if name := snakeCase(base); project.IsName(name) {
		return name
	}
	return "data"
}
