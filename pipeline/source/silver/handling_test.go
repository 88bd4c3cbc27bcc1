package silver_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tarn/warehouse/engine"
	"tarn/warehouse/engine/enginetest"
)

// exports is a folder whose files each hold the first so many rows of one growing table, in some order.
type exports struct {
	random  *rand.Rand
	files   map[string][]string
	longest int
}

func orders(from, to int) (rows []string) {
	for id := from; id < to; id++ {
		rows = append(rows, fmt.Sprintf("%d,2026-%02d-%02d,%d", 1000+id, 1+id/28, 1+id%28, id*37%101))
	}
	return rows
}

// handle does one thing that people do to such files, and returns it as a story's step. It may use a new name.
func (e *exports) handle(newName string) string {
	const fewest = 12
	name, action := "", "export"
	if names := slices.Sorted(maps.Keys(e.files)); len(names) > 0 {
		actions := []string{"grow", "grow", "sort", "download", "copy", "export", "export", "move", "remove"}
		name, action = names[e.random.IntN(len(names))], actions[e.random.IntN(len(actions))]
	}
	rows := slices.Clone(e.files[name])
	longer := len(rows) + 1 + e.random.IntN(8)
	switch action {
	case "grow":
		rows = append(rows, orders(len(rows), longer)...)
	case "sort":
		e.random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	case "download": // under the same name, newest first
		rows = orders(0, longer)
		slices.Reverse(rows)
	case "copy":
		name = newName
	case "export":
		name, rows = newName, orders(0, fewest+e.random.IntN(max(e.longest, fewest)-3))
		if e.random.IntN(2) == 0 {
			slices.Reverse(rows)
		}
	case "move":
		delete(e.files, name)
		e.files[newName] = rows
		return name + ">" + newName
	case "remove":
		delete(e.files, name)
		return "-" + name
	}
	e.files[name], e.longest = rows, max(e.longest, len(rows))
	return name + "=" + strings.Join(rows, " ")
}

func TestRowsCountOnceHoweverTheirFilesAreHandled(t *testing.T) {
	t.Parallel()
	session := enginetest.Session(t, engine.Options{Threads: 1, IndexDir: t.TempDir(), AsIfLarge: true})
	for seed := range uint64(20) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			f := newFeed(t, session, "columns: {id: integer, day: date, n: integer}\n")
			e := exports{random: rand.New(rand.NewPCG(seed, 0)), files: map[string][]string{}}
			for _, letter := range "qwertyuiopas" {
				step := e.handle(string(letter) + ".csv")
				t.Logf("%.25s (%d rows)", step, strings.Count(step, ",")/2)
				f.play("id,day,n", step+"; run")
				f.expect("select count(*), count(distinct id) from silver", fmt.Sprintf("%[1]d %[1]d", e.longest))
				if t.Failed() {
					return
				}
			}
		})
	}
}
