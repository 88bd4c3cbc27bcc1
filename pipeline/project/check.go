package project

// A Check is a test of a whole table. Exactly one of its kinds is set.
type Check struct {
	NotNull []string `yaml:"not_null"`
	Unique  []string `yaml:"unique"`

	Name        string    `yaml:"name"`
	Description string    `yaml:"description"`
	OnFail      string    `yaml:"on_fail" oneof:"fail warn"`
	Tolerate    Tolerance `yaml:"tolerate"`
}

func (l *loader) finishChecks(file *File, checks []Check) {
	for i, check := range checks {
		if (len(check.NotNull) > 0) == (len(check.Unique) > 0) {
			l.report(file.At("checks", i).Errorf("a check is of exactly one kind").Suggest("", []string{"not_null", "unique"}))
		}
	}
}
