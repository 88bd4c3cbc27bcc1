package lineage

import "slices"

// Taint records which columns hold personal data, and for each the column that it got that from. A column that was
// declared personal got it from the zero Column.
type Taint map[Column]Column

// Spread taints a column if it takes its value from a tainted one, and reports whether it does.
func (t Taint) Spread(column Column, inputs Uses) bool {
	for _, input := range inputs.sorted() {
		if _, tainted := t[input]; tainted && inputs[input] == Value {
			t[column] = input
			return true
		}
	}
	return false
}

// Reduces reports whether a column masks or counts a tainted one, and takes the value of none.
func (t Taint) Reduces(inputs Uses) (reduces bool) {
	for input, use := range inputs {
		if _, tainted := t[input]; tainted && use == Value {
			return false
		} else if tainted && use == Reduced {
			reduces = true
		}
	}
	return reduces
}

// Path returns the way by which personal data reaches a tainted column, from where it was declared.
func (t Taint) Path(column Column) []Column {
	var path []Column
	for ; column != (Column{}); column = t[column] {
		path = append(path, column)
	}
	slices.Reverse(path)
	return path
}
