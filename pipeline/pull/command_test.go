//go:build unix

package pull_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestCommandOutputIsLikeAFileThatIsSavedAgain(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, "command: [cat, 'my rows; $HOME.txt']")
	for _, rows := range []string{"id;v\n1;a\n", "id;v\n1;a\n", "id;v\n1;a\n2;b\n"} {
		tr.write("my rows; $HOME.txt", rows)
		tr.run()
	}
	tr.want("select v, _file from bronze_s order by id", "a,command:s b,command:s")
	tr.write("my rows; $HOME.txt", `{"id": 3, "v": "c"}`)
	tr.fails("on_rewrite")
}

func TestCommandWithAWatermark(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, "command: {run: [./export], watermark: {field: day, start: 2020-03-05, lookback: 0}}")
	tr.write("export", `#!/bin/sh
		echo "{\"day\": \"$TARN_FROM\", \"to\": \"$TARN_TO\"}"
		echo '[{"day": "2020-03-07"}]'`)
	tr.run()
	tr.run()
	tr.backfill("2020-03-01", "2020-03-01")
	tr.want(`select day, "to" from bronze_s order by _batch_id, _row`,
		"2020-03-05, 2020-03-07 2020-03-07, 2020-03-01,2020-03-01")
}

func TestRowsThatGainAFieldAreNotDoubled(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, "command: {run: [cat, rows], watermark: n}")
	for _, rows := range []string{
		`{"n": 1, "a": 1}`,
		`{"n": 1, "a": 1, "b": 2} {"n": 1, "a": 1}`,
		`{"n": 1, "c": 3}`,
		`{"n": 1, "c": 4} {"n": 1, "a": 1, "b": 2, "d": 0} {"n": 1, "a": 1, "d": 0} {"n": 1, "c": 3, "d": 0}`,
	} {
		tr.write("rows", rows)
		tr.run()
	}
	tr.want("select a, b, c from silver_s order by all", "1,2 1 3 4")

	tr.define("command: [cat, rows]")
	tr.fails("a whole pull would add its rows again")
}

func TestNoOutputIsAnEmptySnapshot(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, "command: [cat, rows]\nmode: snapshot\nkey: id")
	tr.write("rows", `{"id": 1}`)
	tr.run()
	tr.write("rows", "")
	tr.fails("snapshot_deletes")
}

func TestCommandThatLeavesAProcessBehind(t *testing.T) {
	t.Parallel()
	newTrial(t, "command: [sh, -c, 'echo id; sleep 5 &']").fails("still has its output open")
}

func TestATimeoutEndsTheCommandsChildren(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, "command: {run: [sh, -c, '(sleep 2; touch survived) >/dev/null 2>&1 & wait'], timeout: 1s}")
	tr.fails("did not end within 1s")
	time.Sleep(2 * time.Second)
	if _, err := os.Stat(filepath.Join(tr.dir, "survived")); err == nil {
		t.Error("a child of the command outlived it")
	}
}

func TestCommandFailures(t *testing.T) {
	const secret = "hunter2-hunter2"
	t.Setenv("LOGIN", secret)
	for script, want := range map[string]string{
		"echo id; echo 1; echo no such user $TOKEN >&2; exit 3": "./export failed (exit status 3): no such user ${LOGIN}",
		"exec sleep 30": "did not end within 1s",
		"exec yes":      "raise max_size",
	} {
		tr := newTrial(t, "command: {run: ./export, env: {TOKEN: '${LOGIN}'}, timeout: 1s, max_size: 1MB}")
		tr.write("export", "#!/bin/sh\n"+script)
		tr.fails(want)
		tr.keeps(secret)
	}
	newTrial(t, "command: [no-such-program]").fails("start no-such-program")

	// However the output is cut up on its way, no copy of the secret gets through.
	tr := newTrial(t, "command: {run: ./export, env: {TOKEN: '${LOGIN}'}}")
	tr.write("export", "#!/bin/sh\necho token; yes $TOKEN | head -n 100000")
	tr.run()
	tr.want("select token, count(*) from silver_s group by all", "${LOGIN},100000")
	tr.keeps("hunter2")

	tr = newTrial(t, "command: {run: [./export, --token, '${LOGIN}'], watermark: n}")
	tr.write("export", "#!/bin/sh\n"+`printf '%s' '{"n": 1, "token": "hunter2\u002dhunter2"}'`)
	tr.run()
	tr.want("select token from silver_s", "${LOGIN}")
}
