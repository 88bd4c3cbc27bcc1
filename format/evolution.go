package format

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/google/uuid"
)

// ColumnMapping says how a table's columns are found in its data files.
type ColumnMapping string

// The modes of column mapping.
const (
	MapNone   ColumnMapping = ""     // by their names
	MapByName ColumnMapping = "name" // by Field.PhysicalName
	MapByID   ColumnMapping = "id"   // by Field.ID, which is Parquet's field id
)

// ID is the field's number in a table with column mapping.
func (f Field) ID() (id int, ok bool) {
	value, ok := f.Metadata[columnIDKey]
	if !ok {
		return 0, false
	}
	id, err := strconv.Atoi(fmt.Sprint(value))
	return id, err == nil
}

// checkEvolution says why files written with the type old could not be read as the type next.
func checkEvolution(path string, old, next Type) error {
	if old.Kind != next.Kind || old.Precision != next.Precision || old.Scale != next.Scale {
		return fmt.Errorf("column %q cannot change from %s to %s", path, old, next)
	}
	if next.NoNulls && !old.NoNulls {
		return fmt.Errorf("column %q may already hold NULLs", path)
	}
	switch old.Kind {
	case Array:
		return checkEvolution(path, *old.Element, *next.Element)
	case Map:
		if err := checkEvolution(path, *old.Key, *next.Key); err != nil {
			return err
		}
		return checkEvolution(path, *old.Value, *next.Value)
	case Struct:
		if path != "" {
			path += "."
		}
		return checkFields(path, old.Fields, next.Fields)
	}
	return nil
}

func checkFields(prefix string, old, next Schema) error {
	for _, field := range old {
		if !slices.ContainsFunc(next, func(f Field) bool { return f.Name == field.Name }) {
			return fmt.Errorf("column %q cannot be dropped or renamed", prefix+field.Name)
		}
	}
	for _, field := range next {
		i := old.Index(field.Name)
		if !field.Nullable && (i < 0 || old[i].Nullable) {
			return fmt.Errorf("column %q cannot be NOT NULL, as older rows may have no value", prefix+field.Name)
		}
		if i >= 0 {
			if err := checkEvolution(prefix+field.Name, old[i].Type, field.Type); err != nil {
				return err
			}
		}
	}
	return nil
}

// mapFields rebuilds a type with each field, at any depth, passed through change. That is also given the field of
// the same name in old, or nil.
func mapFields(t Type, old *Type, change func(f Field, old *Field) Field) Type {
	if old == nil || old.Kind != t.Kind {
		old = &Type{}
	}
	switch t.Kind {
	case Array:
		t.Element = new(mapFields(*t.Element, old.Element, change))
	case Map:
		t.Key, t.Value = new(mapFields(*t.Key, old.Key, change)), new(mapFields(*t.Value, old.Value, change))
	case Struct:
		t.Fields = slices.Clone(t.Fields)
		for i, field := range t.Fields {
			var oldField *Field
			var oldType *Type
			if j := Schema(old.Fields).Index(field.Name); j >= 0 {
				oldField, oldType = &old.Fields[j], &old.Fields[j].Type
			}
			field = change(field, oldField)
			field.Type = mapFields(field.Type, oldType, change)
			t.Fields[i] = field
		}
	}
	return t
}

// withMapping gives each field the physical name and id that it has in old, or new ones. It returns the highest id.
func (s Schema) withMapping(old Schema, maxID int) (Schema, int) {
	mapped := mapFields(s.asType(), new(old.asType()), func(f Field, old *Field) Field {
		f.Metadata = orEmpty(maps.Clone(f.Metadata))
		if old != nil {
			f.Metadata[columnIDKey], f.Metadata[physicalNameKey] = old.Metadata[columnIDKey], old.PhysicalName()
		} else {
			maxID++
			f.Metadata[columnIDKey], f.Metadata[physicalNameKey] = maxID, "col-"+uuid.NewString()
		}
		return f
	})
	return mapped.Fields, maxID
}

// withoutMapping drops physical names and ids, which mean nothing while column mapping is off.
func (s Schema) withoutMapping() Schema {
	isMapped := func(f Field) bool { return f.Metadata[columnIDKey] != nil || f.Metadata[physicalNameKey] != nil }
	if !s.asType().contains(func(t Type) bool { return slices.ContainsFunc(t.Fields, isMapped) }) {
		return s
	}
	return mapFields(s.asType(), nil, func(f Field, _ *Field) Field {
		f.Metadata = maps.Clone(f.Metadata)
		delete(f.Metadata, columnIDKey)
		delete(f.Metadata, physicalNameKey)
		return f
	}).Fields
}
