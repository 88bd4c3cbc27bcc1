import { Bookmark, LayoutDashboard, type LucideIcon, Sigma, SunMoon, Table2 } from 'lucide-react';
import { type KeyboardEvent, useId, useState } from 'react';
import { navigate } from 'wouter/use-browser-location';
import { useCatalog, useDashboards, useMetrics, useSavedQueries } from '../api/queries';
import { ident } from '../data/sqlText';
import { matches } from '../data/values';
import { Dialog } from '../design/Dialog';
import { href, useRelease } from '../state/address';
import { toggleTheme } from '../state/theme';
import { openAsSql, sqlHref } from './links';
import { pages } from './pages';

interface Command {
  label: string;
  kind: string;
  icon: LucideIcon;
  run: () => void;
}

function useCommands(): Command[] {
  const release = useRelease();
  const go =
    (path: string, changes = {}) =>
    () =>
      navigate(href(path, { ...changes, release }));
  const dashboards = useDashboards().data?.dashboards ?? [];
  const queries = useSavedQueries().data?.queries ?? [];
  const tables = useCatalog(release).data?.tables ?? [];
  const metrics = useMetrics().data?.metrics ?? [];
  return [
    ...pages.map(({ label, icon, path }) => ({ label, kind: 'Page', icon, run: go(path) })),
    ...dashboards.map(({ title, name }) => ({
      label: title,
      kind: 'Dashboard',
      icon: LayoutDashboard,
      run: go(`/dashboards/${name}`),
    })),
    ...queries.map(({ name, sql }) => ({
      label: name,
      kind: 'Saved query',
      icon: Bookmark,
      run: () => navigate(sqlHref({ sql, params: {} }, name, release)),
    })),
    ...tables.map(({ name }) => ({
      label: name,
      kind: 'Table',
      icon: Table2,
      run: () => openAsSql({ sql: `select *\nfrom ${ident(name)}`, params: {} }, name),
    })),
    ...metrics.map(({ label, name }) => ({
      label,
      kind: 'Metric',
      icon: Sigma,
      run: go('/explore', { metrics: name }),
    })),
    { label: 'Switch the theme', kind: 'Command', icon: SunMoon, run: toggleTheme },
  ];
}

export function CommandMenu({ onClose }: { onClose: () => void }) {
  const id = useId();
  const [search, setSearch] = useState('');
  const [active, setActive] = useState(0);
  const found = useCommands()
    .filter(({ label, kind }) => search.split(' ').every((word) => matches(`${label} ${kind}`, word)))
    .slice(0, 50);

  function choose(command?: Command) {
    if (command) onClose();
    command?.run();
  }

  function onKeyDown(event: KeyboardEvent) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === 'Enter') choose(found[active]);
    else if (step && found.length > 0) {
      const next = (active + step + found.length) % found.length;
      setActive(next);
      document.getElementById(id + String(next))?.scrollIntoView({ block: 'nearest' });
    } else return;
    event.preventDefault();
  }

  return (
    <Dialog title="Go to" onClose={onClose}>
      <div className="dialog-body">
        <input
          className="input"
          role="combobox"
          aria-label="Search"
          aria-expanded
          aria-controls={id}
          aria-activedescendant={found.length > 0 ? id + String(active) : undefined}
          placeholder="A page, table, metric, dashboard or saved query"
          value={search}
          onChange={(event) => {
            setSearch(event.target.value);
            setActive(0);
          }}
          onKeyDown={onKeyDown}
        />
        <div id={id} className="commands" role="listbox" aria-label="Matches">
          {found.map((command, i) => (
            <div
              key={i}
              id={id + String(i)}
              className="item"
              role="option"
              aria-selected={i === active}
              onClick={() => choose(command)}
            >
              <command.icon />
              <span className="grow truncate">{command.label}</span>
              <span className="muted small">{command.kind}</span>
            </div>
          ))}
        </div>
      </div>
    </Dialog>
  );
}
