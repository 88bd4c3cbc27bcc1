package spelling

import (
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // zones must not depend on what the host has installed
)

var zones sync.Map // name → *time.Location

// LoadZone returns the zone with an IANA name. The empty name is UTC.
func LoadZone(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	name = strings.Clone(name) // it is kept, and may be part of a value that is not
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return nil, ErrUnknownZone
	}
	zones.Store(name, zone)
	return zone, nil
}

// InZone returns the instant at which clocks in zone show wall, which is given in UTC. Where clocks change, it agrees
// with DuckDB and PostgreSQL: a time that occurs twice is the later, and one that is skipped has the earlier offset.
func InZone(wall time.Time, zone *time.Location) time.Time {
	if zone == time.UTC {
		return wall
	}
	_, after := wall.Add(day).In(zone).Zone()
	instant := wall.Add(-time.Duration(after) * time.Second).In(zone)
	if _, actual := instant.Zone(); actual != after {
		instant = wall.Add(-time.Duration(actual) * time.Second).In(zone)
	}
	return instant
}
