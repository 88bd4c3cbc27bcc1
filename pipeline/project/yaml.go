package project

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// A node is a YAML value with its anchors resolved. Scalars stay text until a field says what they are, so that
// `no` and `007` mean what was typed.
type node struct {
	kind    nodeKind
	place   Place
	text    string  // of a scalar
	items   []*node // of a list
	entries []entry // of a mapping
}

type nodeKind int

const (
	nullNode nodeKind = iota
	scalarNode
	listNode
	mappingNode
)

func (k nodeKind) String() string {
	return [...]string{"nothing", "a single value", "a list", "keys with values"}[k]
}

type entry struct{ key, value *node }

const (
	maxYAMLDepth = 32
	maxYAMLNodes = 200_000 // with every alias expanded
	maxYAMLKeys  = 10_000  // the parser's time goes with their square
)

// parseYAML reads text, which has the same lines and columns as file.
func parseYAML(file *File, text string) (*node, error) {
	converter := yamlConverter{file: file, lineStarts: lineStarts(file.Text), anchors: map[string]ast.Node{}}
	tokens := lexer.Tokenize(shieldCommas(text))
	if err := converter.checkSize(tokens); err != nil {
		return nil, err
	}
	parsed, err := parser.Parse(tokens, 0)
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		return nil, withSyntaxHint(converter.place(syntax.GetToken()).Errorf("%s", syntax.GetMessage()))
	} else if err != nil {
		return nil, file.Whole().Errorf("%v", err)
	}
	root := &node{place: file.Whole()}
	for _, document := range parsed.Docs {
		if document.Body == nil || document.Body.Type() == ast.DirectiveType {
			continue
		}
		if root.kind != nullNode {
			return nil, converter.place(document.Body.GetToken()).Errorf("a file holds one YAML document")
		}
		if root, err = converter.convert(document.Body, 0); err != nil {
			return nil, err
		}
	}
	return root, nil
}

// withSyntaxHint names a cause that cannot be seen on the screen, if the line has one.
func withSyntaxHint(d Diagnostic) Diagnostic {
	switch {
	case strings.HasPrefix(strings.TrimLeft(d.Excerpt, " "), "\t"):
		return d.WithHint("this line is indented with a tab; YAML takes only spaces")
	case strings.ContainsRune(d.Excerpt, '\u00A0'):
		return d.WithHint("this line has a no-break space, as text from a web page may; type a plain one")
	}
	return d.WithHint(`check the indentation, and quote a value that holds ": " or starts with * & ! %% @ or a quote`)
}

// checkSize refuses what would cost the YAML parser far more than linear time.
func (c *yamlConverter) checkSize(tokens token.Tokens) error {
	var brackets, dashes, keys int
	for i, t := range tokens {
		if i > 0 && t.Position.Line != tokens[i-1].Position.Line {
			dashes = 0
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(brackets-1, 0)
		case token.SequenceEntryType, token.MappingKeyType:
			dashes++
		case token.MappingValueType:
			keys++
		}
		if brackets+dashes > maxYAMLDepth {
			return c.place(t).Errorf("values are nested more than %d deep", maxYAMLDepth)
		} else if keys > maxYAMLKeys {
			return c.place(t).Errorf("the file has over %d keys", maxYAMLKeys)
		}
	}
	return nil
}

// shieldedComma stands in for a comma between parentheses while YAML is parsed, because YAML would split
// `{type: decimal(18,2)}` there. It is a private-use character.
const shieldedComma = "\uE02C"

func shieldCommas(text string) string {
	var shielded strings.Builder
	for line := range strings.Lines(text) {
		var quote, previous byte
		depth, lastClose := 0, strings.LastIndexByte(line, ')')
		for i := range len(line) {
			c := line[i]
			switch {
			case quote != 0:
				if c == quote && previous != '\\' {
					quote = 0
				}
			case (c == '"' || c == '\'') && (depth > 0 || previous == 0 || strings.IndexByte(":[{,-", previous) >= 0):
				quote = c
			case c == '(':
				depth++
			case c == ')':
				depth = max(depth-1, 0)
			}
			if c == ',' && depth > 0 && i < lastClose {
				shielded.WriteString(shieldedComma)
			} else {
				shielded.WriteByte(c)
			}
			if c != ' ' {
				previous = c
			}
		}
	}
	return shielded.String()
}

func lineStarts(text string) []int {
	starts := []int{0}
	for line := range strings.Lines(text) {
		starts = append(starts, starts[len(starts)-1]+len(line))
	}
	return starts
}

type yamlConverter struct {
	file       *File
	lineStarts []int
	anchors    map[string]ast.Node
	nodes      int
	// cursor is the last place found, so that a long line is not walked from its start for each value.
	cursor struct{ line, column, offset int }
}

func (c *yamlConverter) place(t *token.Token) Place {
	if t == nil || t.Position.Line < 1 || t.Position.Line >= len(c.lineStarts) {
		return c.file.Whole()
	}
	at := &c.cursor
	if at.line != t.Position.Line || at.column > t.Position.Column {
		at.line, at.column, at.offset = t.Position.Line, 1, c.lineStarts[t.Position.Line-1]
	}
	for ; at.column < t.Position.Column; at.column++ {
		_, size := utf8.DecodeRuneInString(c.file.Text[at.offset:])
		at.offset += size
	}
	return Place{file: c.file, offset: at.offset, length: len(unshield(strings.TrimSpace(t.Origin)))}
}

func unshield(text string) string { return strings.ReplaceAll(text, shieldedComma, ",") }

func (c *yamlConverter) convert(from ast.Node, depth int) (*node, error) {
	to := &node{place: c.place(from.GetToken())}
	if c.nodes++; c.nodes > maxYAMLNodes || depth > maxYAMLDepth {
		return nil, to.place.Errorf("the file has over %d values or %d levels", maxYAMLNodes, maxYAMLDepth)
	}
	switch from := from.(type) {
	case *ast.AnchorNode:
		c.anchors[from.Name.GetToken().Value] = from.Value
		return c.convert(from.Value, depth)
	case *ast.AliasNode:
		target, ok := c.anchors[from.Value.GetToken().Value]
		if !ok {
			return nil, to.place.Errorf("no anchor is named %q", from.Value.GetToken().Value).
				WithHint("quote a value that starts with *")
		}
		return c.convert(target, depth+1)
	case *ast.TagNode:
		return nil, to.place.Errorf("YAML tags are not supported").WithHint("quote a value that starts with !")
	case *ast.SequenceNode:
		to.kind = listNode
		for _, value := range from.Values {
			item, err := c.convert(value, depth+1)
			if err != nil {
				return nil, err
			}
			to.items = append(to.items, item)
		}
	case ast.MapNode:
		return to, c.convertMapping(from, to, depth)
	case *ast.NullNode:
		if from.GetToken().Type != token.ImplicitNullType {
			to.text = from.GetToken().Value // a list of texts may want the word, as in null_values: [NULL]
		}
	case *ast.LiteralNode:
		to.kind, to.text = scalarNode, unshield(from.Value.Value)
	default:
		to.kind, to.text = scalarNode, unshield(from.GetToken().Value)
	}
	return to, nil
}

func (c *yamlConverter) convertMapping(from ast.MapNode, to *node, depth int) error {
	to.kind = mappingNode
	var merged []*node
	for pairs := from.MapRange(); pairs.Next(); {
		key, err := c.convert(pairs.Key(), depth+1)
		if err != nil {
			return err
		}
		value, err := c.convert(pairs.Value(), depth+1)
		if err != nil {
			return err
		}
		switch {
		case !pairs.Key().IsMergeKey():
			to.entries = append(to.entries, entry{key, value})
		case value.kind == listNode:
			merged = append(merged, value.items...)
		default:
			merged = append(merged, value)
		}
	}
	if len(to.entries) > 0 {
		to.place = to.entries[0].key.place
	}
	return to.merge(merged)
}

// merge puts before a mapping's own entries those of others, under keys that neither it nor an earlier other has.
func (n *node) merge(others []*node) error {
	taken := map[string]bool{}
	for _, e := range n.entries {
		taken[e.key.text] = true
	}
	var entries []entry
	for _, other := range others {
		if other.kind != mappingNode {
			return other.place.Errorf("<< merges %s, not %s", mappingNode, other.kind).WithHint("write <<: *NAME")
		}
		for _, e := range other.entries {
			if !taken[e.key.text] {
				taken[e.key.text], entries = true, append(entries, e)
			}
		}
	}
	n.entries = slices.Concat(entries, n.entries)
	return nil
}
