package api

import (
	"slices"
	"sync"

	"tarn/pipeline"
	"tarn/pipeline/project"
	"tarn/warehouse/query"
)

// A DashboardList holds definitions only. A client asks for each panel's rows as it would for any others.
type DashboardList struct {
	Dashboards []project.Dashboard `json:"dashboards"`
	Mistakes   []query.Diagnostic  `json:"mistakes,omitempty" doc:"Why others are missing; for operators only."`
}

// A DashboardCheck lists the panels that must show a problem in place of their numbers.
type DashboardCheck struct {
	Panels  []PanelProblem `json:"panels"`
	Queries []PanelQuery   `json:"queries" doc:"Only in a time zone whose clocks go back to midnight."`
}

// A PanelQuery is SQL to run in place of a panel's own, so that each day begins at its first midnight.
type PanelQuery struct {
	Index int    `json:"index" doc:"Among the dashboard's panels, from 0."`
	SQL   string `json:"sql"`
}

// A PanelProblem is a mistake in one panel.
type PanelProblem struct {
	Index   int     `json:"index" doc:"Among the dashboard's panels, from 0."`
	Problem Problem `json:"problem"`
}

type dashboardChoice struct {
	Name string `param:"name" json:"-"`
}

// definitionsHeader says which definitions a reply was made from. Unlike a release, earlier ones cannot be
// asked for, so a client needs it to tell whether two replies belong together.
const definitionsHeader = "Tarn-Definitions"

var dataHealth = sync.OnceValue(project.DataHealth)

type dashboardHandler struct{ workspace *pipeline.Workspace }

func (h dashboardHandler) addRoutes(r *router) {
	handle(r, operation{
		id: "listDashboards", route: "GET /api/dashboards", role: query.Reader,
		summary: "List the project's dashboards with their panels, and then the one for data health.",
	}, h.list)
	handle(r, operation{
		id: "checkDashboard", route: "GET /api/dashboards/:name/check", role: query.Reader,
		summary: "List the panels of a dashboard that have a mistake, by the columns of the newest release.",
	}, h.check)
}

func (h dashboardHandler) check(c *call, r dashboardChoice) (check DashboardCheck, _ error) {
	c.header().Set(definitionsHeader, c.Digest())
	outcomes, err := c.CheckPanels(c.ctx, r.Name)
	for index, panel := range outcomes {
		if panel.Failure != nil {
			check.Panels = append(check.Panels, PanelProblem{index, *problemOf(panel.Failure)})
		} else if panel.SQL != "" {
			check.Queries = append(check.Queries, PanelQuery{index, panel.SQL})
		}
	}
	return check, err
}

func (h dashboardHandler) list(c *call, _ nothing) (list DashboardList, _ error) {
	d := h.workspace.Definitions()
	c.header().Set(definitionsHeader, d.Digest())
	for _, dashboard := range d.Project.Dashboards {
		list.Dashboards = append(list.Dashboards, *dashboard)
	}
	if !slices.ContainsFunc(list.Dashboards, func(own project.Dashboard) bool { return own.Name == dataHealth().Name }) {
		list.Dashboards = append(list.Dashboards, *dataHealth())
	}
	list.Mistakes = c.Diagnostics(pipeline.QueryDiagnostics(d.Mistakes.Under("dashboards")))
	return list, nil
}
