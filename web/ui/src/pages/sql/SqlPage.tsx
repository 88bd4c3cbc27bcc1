import './sql.css';

import type { EditorView } from '@codemirror/view';
import { useEffect, useRef } from 'react';
import { useCatalog } from '../../api/queries';
import type { Table } from '../../api/types';
import { keepDigits } from '../../data/digits';
import { ident, spellParameter } from '../../data/sqlText';
import { Splitter } from '../../design/Splitter';
import { parseParam, useParams, useRelease } from '../../state/address';
import { createSavedStore, useStore } from '../../state/store';
import { execute } from './execution';
import { QueryPane, rowLimit } from './QueryPane';
import { Sidebar } from './Sidebar';
import { TabStrip } from './TabStrip';
import { bind, lastTab, openTab, tabs } from './tabs';

const sidebarWidth = createSavedStore('sidebarWidth', innerWidth < 1200 ? 230 : 272);

function firstDraft(tables: Table[]): string {
  const largest = tables.filter((table) => table.layer === 'gold').sort((a, b) => b.rows - a.rows)[0];
  return largest ? `select *\nfrom ${ident(largest.name)}` : '';
}

/** Turns a query in the address into a tab. */
function openLinked(params: URLSearchParams, sql: string, release?: number) {
  const values = Object.entries(Object(parseParam(params.get('params'), keepDigits)) as Record<string, unknown>);
  const typed = Object.fromEntries(values.map(([name, value]) => [name, spellParameter(value)]));
  const shouldRun = history.state === 'run';
  const tab = openTab({ name: params.get('name') ?? undefined, sql, params: typed }, { replace: true });
  if (shouldRun) void execute(tab.id, { statement: bind(sql, typed), release, maxRows: rowLimit.get(), offset: 0 });
}

export default function SqlPage() {
  const [params, release] = [useParams(), useRelease()];
  const catalog = useCatalog(release);
  const [open, last, width] = [useStore(tabs), useStore(lastTab), useStore(sidebarWidth)];
  const tab = open.find(({ id }) => id === params.get('tab')) ?? open.find(({ id }) => id === last) ?? open[0];
  const editor = useRef<EditorView>(null);

  useEffect(() => {
    const linked = new URLSearchParams(location.search).get('sql');
    if (linked) openLinked(params, linked, release);
    else if (tabs.get().length === 0 && !catalog.isPending)
      openTab({ sql: firstDraft(catalog.data?.tables ?? []) }, { replace: true });
  }, [params, release, catalog.isPending, catalog.data]);

  const shown = tab?.id;
  useEffect(() => {
    if (shown) lastTab.set(shown);
  }, [shown]);

  function insert(text: string) {
    editor.current?.dispatch(editor.current.state.replaceSelection(text));
    editor.current?.focus();
  }

  return (
    <div className="columns">
      <h1 className="unseen">SQL</h1>
      <Sidebar width={width} onInsert={insert} />
      <Splitter
        label="Width of the catalog"
        orientation="vertical"
        size={width}
        min={200}
        max={520}
        onResize={sidebarWidth.set}
      />
      <div className="sql-main">
        <TabStrip open={open} shown={tab} />
        {tab && <QueryPane key={tab.id} tab={tab} catalog={catalog.data} editor={editor} />}
      </div>
    </div>
  );
}
