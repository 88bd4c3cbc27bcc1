package web

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"tarn/pipeline"
	"tarn/pipeline/project"
	"tarn/warehouse/audit"
	"tarn/warehouse/lake"
	"tarn/warehouse/serve"
	"tarn/web/auth"
)

type accessByRole map[auth.Role]*serve.Access

// baseAccess is what each role may read beside gold, without grants.
var baseAccess = accessByRole{auth.Reader: opsAccess(auth.Reader), auth.Operator: opsAccess(auth.Operator)}

func opsAccess(role auth.Role) *serve.Access {
	access := &serve.Access{Tables: map[string]serve.Grant{}}
	for table, figures := range pipeline.OpsFigures {
		grant := serve.Grant{Layer: lake.Ops, Small: true}
		if role != auth.Operator {
			grant.Shows = func(column string) bool { return slices.Contains(figures, column) }
		}
		access.Tables[table] = grant
	}
	if role == auth.Operator {
		access.Tables[audit.Table] = serve.Grant{Layer: lake.Ops}
	}
	return access
}

// grantsOf lists a role's further layers. An operator has a reader's too.
func grantsOf(p *project.Project, role auth.Role) []string {
	if role == auth.Operator {
		return slices.Concat(p.Grants.Reader, p.Grants.Operator)
	}
	return p.Grants.Reader
}

func (s *Server) grantedAccess(ctx context.Context, graph *pipeline.Graph) (accessByRole, error) {
	if len(grantsOf(graph.Project, auth.Operator)) == 0 {
		return baseAccess, nil
	}
	shareable, err := s.Workspace.ShareableColumns(ctx, graph)
	if err != nil {
		return nil, err
	}
	granted := accessByRole{}
	for role, base := range baseAccess {
		granted[role] = &serve.Access{Tables: maps.Clone(base.Tables)}
		for _, t := range graph.Tables {
			if slices.Contains(grantsOf(graph.Project, role), string(t.Layer)) {
				shows := func(column string) bool { return slices.Contains(shareable[t.Name], column) }
				granted[role].Tables[t.Name] = serve.Grant{Layer: t.Layer, Shows: shows}
			}
		}
	}
	return granted, nil
}

func (s *Server) access(c *call) *serve.Access {
	if d := s.definitions.get(); len(grantsOf(d.project, c.caller.Role)) > 0 {
		return s.compile(d).access[c.caller.Role]
	}
	return baseAccess[c.caller.Role]
}

// view returns what the caller sees of a release, or of the newest for 0.
func (s *Server) view(c *call, number int64) (*serve.View, error) {
	return s.viewWith(c, number, s.access(c))
}

// releaseHeader says which release a reply was read from, whatever its format.
const releaseHeader = "Tarn-Release"

func (s *Server) viewWith(c *call, number int64, access *serve.Access) (*serve.View, error) {
	view, err := s.queries.View(c.ctx, number, access)
	if err != nil {
		return nil, err
	}
	c.entry.Release = view.Release.Number
	c.Response().Header().Set(releaseHeader, strconv.FormatInt(view.Release.Number, 10))
	return view, nil
}
