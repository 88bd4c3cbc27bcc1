package decode

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"
)

const (
	// SheetField holds the name of a row's sheet when the sheet option is a pattern.
	SheetField = "_sheet"
	// sheetPlaces is what each earlier sheet adds to a row's place: 20000005 is row 5 of the third.
	sheetPlaces = 10_000_000
	// maxPartBytes bounds the parts of a workbook that are held in memory.
	maxPartBytes = 1 << 30
)

// workbook reads Office Open XML (ECMA-376). The libraries for it give either a cell's exact value or a streaming read
// that knows which cells are dates, and Tarn needs both.
type workbook struct {
	parts    map[string]*zip.File
	sheets   []sheetEntry
	date1904 bool
	styles   []numberStyle
	strings  []byte // the shared strings, end to end
	ends     []int
}

type sheetEntry struct {
	Name  string `xml:"name,attr"`
	State string `xml:"state,attr"`
	ID    string `xml:"id,attr"`
	part  string
}

func readWorkbook(f *file, content io.Reader) error {
	section, ok := content.(*io.SectionReader)
	if !ok {
		data, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		section = io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
	}
	if section.Size() == 0 {
		return nil
	}
	book, err := openWorkbook(section)
	if err != nil {
		return err
	}
	sheets, err := book.choose(f.Found)
	if err != nil {
		return err
	}
	t := &table{file: f}
	if isPattern := strings.ContainsAny(f.Found.Sheet, "*?"); isPattern { // no sheet's name has these
		if t.sheet, err = f.addField(SheetField, ""); err != nil {
			return err
		}
	}
	for i, entry := range sheets {
		t.sheetName = []byte(entry.Name)
		err := book.withSheet(entry, f.Found, func(s *sheet) error {
			s.base = int64(i) * sheetPlaces
			return t.read(s.next)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func openWorkbook(content *io.SectionReader) (*workbook, error) {
	archive, err := zip.NewReader(content, content.Size())
	if err != nil {
		head := make([]byte, 2)
		if _, err := content.ReadAt(head, 0); err == nil && string(head) == "PK" {
			return nil, ErrCutShort
		}
		return nil, errors.New("it is not an xlsx workbook: if it is an old .xls or has a password, save it as plain .xlsx")
	}
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader)
	book := &workbook{parts: map[string]*zip.File{}}
	for _, part := range archive.File {
		book.parts[strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))] = part
	}
	var main struct {
		Properties struct {
			Date1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []sheetEntry `xml:"sheets>sheet"`
	}
	var relations struct {
		List []struct {
			ID     string `xml:"Id,attr"`
			Type   string `xml:"Type,attr"`
			Target string `xml:"Target,attr"`
		} `xml:"Relationship"`
	}
	err = errors.Join(book.unmarshal("xl/workbook.xml", &main), book.unmarshal("xl/_rels/workbook.xml.rels", &relations))
	book.date1904 = main.Properties.Date1904
	worksheets := map[string]string{}
	for _, relation := range relations.List {
		target, absolute := strings.CutPrefix(relation.Target, "/")
		if !absolute {
			target = path.Join("xl", target)
		}
		switch path.Base(relation.Type) {
		case "worksheet":
			worksheets[relation.ID] = target
		case "styles":
			err = errors.Join(err, book.readStyles(target))
		case "sharedStrings":
			if part := book.parts[strings.ToLower(target)]; part != nil { // growing by steps would take thrice the memory
				book.strings = make([]byte, 0, min(part.UncompressedSize64, maxPartBytes+maxRecordBytes))
			}
			err = errors.Join(err, book.withPart(target, book.readStrings))
		}
	}
	for _, entry := range main.Sheets {
		if entry.part = worksheets[entry.ID]; entry.part != "" {
			book.sheets = append(book.sheets, entry)
		}
	}
	return book, err
}

func (b *workbook) withPart(name string, read func(io.Reader) error) error {
	part := b.parts[strings.ToLower(name)]
	if part == nil {
		return fmt.Errorf("it is not a whole xlsx workbook: it lacks %s", name)
	}
	content, err := part.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	return read(content)
}

func (b *workbook) unmarshal(name string, into any) error {
	return b.withPart(name, func(content io.Reader) error {
		return xml.NewDecoder(io.LimitReader(content, maxRecordBytes)).Decode(into)
	})
}

func (b *workbook) withSheet(entry sheetEntry, options Options, read func(*sheet) error) error {
	err := b.withPart(entry.part, func(content io.Reader) error {
		s := &sheet{book: b, skip: int64(options.SkipRows)}
		if err := s.open(content); err != nil {
			return err
		}
		return read(s)
	})
	if err != nil {
		return fmt.Errorf("sheet %q: %w", entry.Name, err)
	}
	return nil
}

// choose returns the sheets that options name or, if they name none, the only one that holds the table.
func (b *workbook) choose(options Options) ([]sheetEntry, error) {
	var chosen []sheetEntry
	var best []int
	for _, entry := range b.sheets {
		matched, _ := path.Match(strings.ToLower(options.Sheet), strings.ToLower(entry.Name))
		switch {
		case strings.EqualFold(options.Sheet, entry.Name):
			return []sheetEntry{entry}, nil
		case entry.State != "" && entry.State != "visible":
			continue
		case matched || len(b.sheets) == 1 && options.Sheet == "":
			chosen = append(chosen, entry)
		}
		if options.Sheet != "" || len(b.sheets) == 1 {
			continue
		}
		score, err := b.scoreSheet(entry, options)
		if err != nil {
			return nil, err
		}
		if order := slices.Compare(score, best); order > 0 {
			chosen, best = []sheetEntry{entry}, score
		} else if order == 0 && score != nil {
			chosen = append(chosen, entry)
		}
	}
	switch {
	case options.Sheet != "" && len(chosen) == 0:
		return nil, needs("sheet", "it has no sheet %q, only %s", options.Sheet, sheetNames(b.sheets))
	case options.Sheet == "" && len(chosen) > 1:
		return nil, needs("sheet", `it has several sheets with data: set sheet to one of %s, or to "*" for all`,
			sheetNames(chosen))
	}
	return chosen, nil
}

// scoreSheet puts a sheet with the expected columns above any other table, and a table above mere notes.
func (b *workbook) scoreSheet(entry sheetEntry, options Options) (score []int, err error) {
	err = b.withSheet(entry, options, func(s *sheet) error {
		sample, err := sampleOf(s.next, options)
		if len(sample) > 0 {
			header := sample[findHeader(sample, options)]
			score = []int{0, min(header.filled(), 2)}
			if 2*header.matches(options) > len(options.Expected) {
				score[0] = 1
			}
		}
		return err
	})
	return score, err
}

func sheetNames(sheets []sheetEntry) string {
	var names []string
	for _, entry := range sheets {
		names = append(names, fmt.Sprintf("%q", entry.Name))
	}
	return strings.Join(names, ", ")
}

func (b *workbook) readStrings(content io.Reader) error {
	var tags tagReader
	if err := tags.open(content); err != nil {
		return err
	}
	for {
		more, err := tags.nextTag()
		if !more {
			return err
		}
		if string(tags.name) != "si" || tags.closing {
			continue
		}
		if b.strings, err = tags.appendRichText(b.strings); err != nil {
			return err
		}
		if b.ends = append(b.ends, len(b.strings)); len(b.strings)+8*len(b.ends) > maxPartBytes {
			return fmt.Errorf("it has more than %d MB of distinct text", maxPartBytes>>20)
		}
	}
}
