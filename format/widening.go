package format

import (
	"fmt"
	"slices"
)

const typeChangesKey = "delta.typeChanges"

// checkTypeChanges refuses a schema in which a column has changed its type in a way that is not a known widening, as
// we would then only guess at what its older values mean.
func (s Schema) checkTypeChanges() (err error) {
	s.asType().contains(func(t Type) bool {
		for _, field := range t.Fields {
			changes, _ := field.Metadata[typeChangesKey].([]any)
			for _, item := range changes {
				change, _ := item.(map[string]any)
				from, fromErr := parseType(change["fromType"])
				to, toErr := parseType(change["toType"])
				if fromErr != nil || toErr != nil || !widens(from, to) {
					err = fmt.Errorf("%w: typeWidening of column %q from %v to %v",
						ErrUnsupported, field.Name, change["fromType"], change["toType"])
				}
			}
		}
		return err != nil
	})
	return err
}

func widens(from, to Type) bool {
	if to.Kind == Decimal {
		digits := map[Kind]int{Byte: 10, Short: 10, Integer: 10, Long: 20, Decimal: from.Precision - from.Scale}
		needed, numeric := digits[from.Kind]
		return numeric && to.Scale >= from.Scale && to.Precision-to.Scale >= needed
	}
	wider := map[Kind][]Kind{
		Byte: {Short, Integer, Long, Double}, Short: {Integer, Long, Double}, Integer: {Long, Double},
		Float: {Double}, Date: {TimestampNTZ},
	}
	return slices.Contains(wider[from.Kind], to.Kind)
}
