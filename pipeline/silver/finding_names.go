package silver

import "tarn/pipeline/project"

// FindingNames lists the names that a source's Findings may have, whatever it has delivered.
func FindingNames(source *project.Source) (names []string) {
	j := judge{source: source, state: summary{Key: source.Key}, priced: []*account{{}}}
	if source.IsDebezium() { // its key may come from the events
		j.state.Key = []string{""}
	}
	for _, finding := range j.findings() {
		names = append(names, finding.Name)
	}
	return names
}
