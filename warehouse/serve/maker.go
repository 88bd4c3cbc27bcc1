package serve

import (
	"context"
	"os"
	"strings"

	"tarn/warehouse/engine"
)

// A maker makes the cached file of one version.
type maker struct {
	cache   *cache
	session *engine.Session
	file    *file
	base    *handle // nil if there is none
	patch   *patch  // of the base; nil if the version is better loaded whole
}

// newMaker starts from the named base. If that is gone, or the server has only just started, it takes the database of
// the same series that was used last.
func (c *cache) newMaker(ctx context.Context, s *engine.Session, f *file, baseName string) (*maker, error) {
	m := &maker{cache: c, session: s, file: f}
	if f.snapshot.NumRows() < c.thresholds.baseRows {
		return m, nil
	}
	if baseName != "" {
		m.base = c.open(baseName, false)
	}
	if m.base == nil {
		others := c.list(func(name string) bool {
			return strings.HasPrefix(name, f.series) && strings.HasSuffix(name, databaseSuffix)
		})
		if len(others) > 0 {
			m.base = c.open(others[0].Name(), false)
		}
	}
	var held places
	if m.base == nil || m.base.readNote(&held) != nil || len(held) == 0 {
		return m, nil //nolint:nilerr // a base is only a short cut
	}
	p, err := planPatch(ctx, held, f)
	if err != nil {
		m.close()
		return nil, err
	}
	if float64(p.rows) <= c.thresholds.patchedShare*float64(f.snapshot.NumRows()) {
		m.patch = p
	}
	return m, nil
}

func (m *maker) close() {
	if m.base != nil {
		m.base.content.Close()
	}
}

func (m *maker) suitsOverlay() bool {
	return m.patch != nil && m.patch.rows <= m.cache.thresholds.overlayRows &&
		m.patch.addedBytes <= m.cache.overlayMemory() && m.cache.canLink(m.base)
}

func (m *maker) makeOverlay(ctx context.Context) error {
	end, err := m.base.trailer()
	if err != nil {
		return err
	}
	temporary := m.cache.temporaryPath()
	defer removeTemporary(temporary)
	memory, err := writeOverlay(ctx, m.session, temporary, m.file, m.patch)
	if err != nil {
		return err
	}
	note := overlayNote{Base: m.base.name, BaseChecksum: end.checksum, Rows: m.patch.rows, Memory: memory}
	return m.cache.finish(temporary, m.file.overlayName(), note)
}

func (m *maker) makeDatabase(ctx context.Context) (err error) {
	temporary := m.cache.temporaryPath()
	defer removeTemporary(temporary)
	if m.patch != nil && m.cache.copy(m.base, temporary) == nil {
		err = changeDatabase(ctx, m.session, temporary, m.file, m.patch.apply)
	} else {
		os.Remove(temporary)
		err = changeDatabase(ctx, m.session, temporary, m.file, loadWhole)
	}
	held := places{}
	if err == nil && m.file.snapshot.NumRows() >= m.cache.thresholds.baseRows {
		held, err = findPlaces(ctx, m.session, temporary, m.file)
	}
	if err != nil {
		return err
	}
	return m.cache.finish(temporary, m.file.databaseName(), held)
}
