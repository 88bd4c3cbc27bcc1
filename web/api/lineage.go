package api

import (
	"context"
	"strings"

	"tarn/internal/suggest"
	"tarn/pipeline"
	"tarn/pipeline/lineage"
	"tarn/warehouse/query"
)

type columnChoice struct {
	Column string `query:"column" json:"-" required:"true" doc:"TABLE.COLUMN, or TABLE alone for its rows."`
}

type lineageHandler struct {
	workspace  *pipeline.Workspace
	background context.Context // of compiling, which several requests may wait for
}

func (h lineageHandler) addRoutes(r *router) {
	handle(r, operation{
		id: "getLineage", route: "GET /api/lineage", role: query.Reader,
		summary: "Get the graph of columns, from the fields of files to metrics.",
	}, h.all)
	handle(r, operation{
		id: "getUpstream", route: "GET /api/lineage/upstream", role: query.Reader,
		summary: "Get all that a column comes from.",
	}, h.trace((*lineage.Public).Upstream))
	handle(r, operation{
		id: "getImpact", route: "GET /api/lineage/impact", role: query.Reader,
		summary: "Get all that depends on a column.",
	}, h.trace((*lineage.Public).Impact))
}

func (h lineageHandler) all(*call, nothing) (lineage.View, error) {
	compiled := h.workspace.Compiled(h.background)
	if compiled.Lineage == nil {
		return lineage.View{}, compiled.Err
	}
	view := compiled.Lineage.All()
	view.Incomplete = compiled.Err != nil
	return view, nil
}

func (h lineageHandler) trace(
	follow func(*lineage.Public, lineage.Column) lineage.View,
) func(*call, columnChoice) (lineage.View, error) {
	return func(_ *call, r columnChoice) (lineage.View, error) {
		if r.Column == "" {
			return lineage.View{}, badRequest("say which column, as in ?column=TABLE.COLUMN")
		} else if !strings.Contains(r.Column, ".") {
			r.Column = lineage.RowsOf(r.Column).String()
		}
		compiled := h.workspace.Compiled(h.background)
		if compiled.Lineage == nil {
			return lineage.View{}, compiled.Err
		}
		column, ok := compiled.Lineage.Find(r.Column)
		if !ok && compiled.Err != nil { // it may be the metric that has the mistake
			return lineage.View{}, compiled.Err
		} else if !ok {
			return lineage.View{}, query.NotFound.Errorf("the project has no column %s", r.Column).
				WithHint(suggest.Hint(r.Column, compiled.Lineage.IDs()))
		}
		view := follow(compiled.Lineage, column)
		view.Incomplete = compiled.Err != nil
		return view, nil
	}
}
