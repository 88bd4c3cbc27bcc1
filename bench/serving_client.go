package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// A server is `tarn serve` on loopback, with a client for it.
type server struct {
	process     *exec.Cmd
	base, token string
	client      *http.Client
}

func (b *bench) serve(project string) (*server, error) {
	token, err := output(b.tarn(project, "token", "--role", "operator")())
	if err != nil {
		return nil, err
	}
	s := &server{
		process: b.tarn(project, "serve", "--addr", "127.0.0.1:0")(), token: strings.TrimSpace(token),
		client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}},
	}
	stdout, err := s.process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := s.process.Start(); err != nil {
		return nil, err
	}
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		return nil, errors.Join(fmt.Errorf("tarn serve did not start: %w", err), s.process.Wait())
	}
	s.base = strings.TrimSpace(strings.TrimPrefix(line, "Listening on "))
	return s, nil
}

func (s *server) stop() error {
	return errors.Join(s.process.Process.Signal(os.Interrupt), s.process.Wait())
}

// request posts body, or gets path if there is none, and copies the reply to w.
func (s *server) request(path string, body []byte, w io.Writer) error {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequest(method, s.base+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+s.token)
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		problem, _ := io.ReadAll(response.Body) // as much as there is
		return fmt.Errorf("%s %s: %s", path, body, problem)
	}
	_, err = io.Copy(w, response.Body)
	return err
}

type sqlResult struct {
	Rows    [][]any
	Release int
}

func (s *server) sql(query string) (result sqlResult, err error) {
	body, err := json.Marshal(map[string]string{"sql": query})
	if err != nil {
		return result, err
	}
	var reply bytes.Buffer
	if err := s.request("/api/sql", body, &reply); err != nil {
		return result, err
	}
	decoder := json.NewDecoder(&reply)
	decoder.UseNumber()
	err = decoder.Decode(&result)
	return result, err
}

// awaitRelease returns once a row of a table has come from a release.
func (s *server) awaitRelease(table string, release int) error {
	for deadline := time.Now().Add(10 * time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if got, err := s.sql("from " + table + " limit 1"); err != nil || got.Release == release {
			return err
		}
	}
	return fmt.Errorf("release %d is not being served", release)
}

// processes lists the ids of the server and its sandboxes, on Linux.
func (s *server) processes() []string {
	ids := []string{fmt.Sprint(s.process.Process.Pid)}
	lists, _ := filepath.Glob("/proc/" + ids[0] + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		ids = append(ids, strings.Fields(string(children))...)
	}
	return ids
}

// cpu is what the server and its sandboxes have used so far, to the nearest tick. It is known only on Linux.
func (s *server) cpu() (total time.Duration) {
	const tick, firstTime = 10 * time.Millisecond, 11 // after the name: its own times, then its ended children's
	for _, id := range s.processes() {
		stat, _ := os.ReadFile("/proc/" + id + "/stat")
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > firstTime+4 {
			for _, field := range fields[firstTime : firstTime+4] {
				ticks, _ := strconv.Atoi(string(field))
				total += time.Duration(ticks) * tick
			}
		}
	}
	return total
}

// residentBytes is the memory of the server and its sandboxes together. It is known only on Linux.
func (s *server) residentBytes() (total int64) {
	for _, id := range s.processes() {
		var size, resident, shared int64
		statm, _ := os.ReadFile("/proc/" + id + "/statm")
		if _, err := fmt.Sscan(string(statm), &size, &resident, &shared); err == nil {
			total += (resident - shared) * int64(os.Getpagesize())
		}
	}
	return total
}

// watchingMemory times work, and gives as its peak how far the server's memory rose meanwhile.
func (s *server) watchingMemory(work func() error) func() (cost, error) {
	return func() (spent cost, err error) {
		before, start, done := s.residentBytes(), time.Now(), make(chan error)
		go func() { done <- work() }()
		for {
			select {
			case err := <-done:
				spent.Wall = time.Since(start)
				return spent, err
			case <-time.After(20 * time.Millisecond):
				spent.PeakBytes = max(spent.PeakBytes, s.residentBytes()-before)
			}
		}
	}
}
