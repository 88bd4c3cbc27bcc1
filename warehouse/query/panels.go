package query

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"tarn/format"
	"tarn/warehouse/serve"
)

// A PanelCheck is what the project's files and a release's columns say about a panel.
type PanelCheck struct {
	Mistakes []Diagnostic
	SQL      string // to run in place of the panel's own, or ""
}

func (p PanelCheck) isMistaken() bool { return len(p.Mistakes) > 0 }

// A PanelOutcome tells a caller how to show a panel.
type PanelOutcome struct {
	Failure *Error // to show in place of its numbers, or nil
	SQL     string // as in PanelCheck
}

// CheckPanels has an outcome for each of a dashboard's panels. It goes by the newest release, whose columns are known
// without compiling, so a slow or mistaken model holds up no dashboard.
func (c *Call) CheckPanels(ctx context.Context, dashboard string) ([]PanelOutcome, error) {
	view, _, err := c.metricView(ctx, 0)
	if err != nil {
		return nil, err
	}
	found, err := c.panelChecks(ctx, view, dashboard, false)
	if err != nil {
		return nil, err
	}
	own, closed := found, closedColumns(ctx, view, view.Release.Names()) // own are those that no mark has caused
	if slices.ContainsFunc(found, PanelCheck.isMistaken) && len(closed) > 0 {
		own, err = c.panelChecks(ctx, view, dashboard, true)
		if err != nil {
			return nil, err
		}
	}
	outcomes := make([]PanelOutcome, len(found))
	for i, panel := range found {
		switch {
		case !panel.isMistaken():
			outcomes[i].SQL = panel.SQL
		case own[i].isMistaken():
			outcomes[i].Failure = ProjectInvalid.Errorf("this panel has a mistake").WithHint(pointAt(c, own[i].Mistakes[0]))
			outcomes[i].Failure.Diagnostics = c.Diagnostics(own[i].Mistakes)
		default:
			outcomes[i].Failure = Forbidden.Errorf("this panel cannot be shown").WithHint(closedHint(closed))
		}
	}
	return outcomes, nil
}

// panelChecks checks a dashboard once for each release and each state of the project's files.
func (c *Call) panelChecks(
	ctx context.Context, view *serve.View, dashboard string, withClosed bool,
) (found []PanelCheck, _ error) {
	layer, err := c.service.layerOf(c.project, view, withClosed)
	if err != nil {
		return nil, err
	}
	schemas := map[string]format.Schema{}
	for _, name := range view.Release.Names() {
		schemas[name], err = schemaIn(ctx, view, name, withClosed)
		if err != nil {
			return nil, err
		}
	}
	key := sha256.Sum256(fmt.Appendln(nil, "panels", c.project.Version, view.ID(), withClosed, dashboard))
	cached, err := c.service.results.get(key, func() (cachedResult, error) {
		checks, err := c.project.CheckPanels(dashboard, func(table string) format.Schema { return schemas[table] }, layer)
		if err != nil {
			return cachedResult{}, err
		}
		body, err := json.Marshal(checks)
		return cachedResult{body: body}, err
	})
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(cached.body, &found)
	return found, err
}
