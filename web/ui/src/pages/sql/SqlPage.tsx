import './sql.css';

import type { EditorView } from '@codemirror/view';
import { PanelTop } from 'lucide-react';
import { useEffect, useRef, useState } from 'react';
import { useCatalog } from '../../api/queries';
import type { Table } from '../../api/types';
import { ident } from '../../data/sqlText';
import { Button, classes } from '../../design/controls';
import { Splitter } from '../../design/Splitter';
import { Note } from '../../design/states';
import { useParams, useRelease } from '../../state/address';
import { createSavedStore, useStore } from '../../state/store';
import { execute } from './execution';
import { draftIn } from './link';
import { QueryPane, rowLimit } from './QueryPane';
import { Sidebar } from './Sidebar';
import { TabStrip } from './TabStrip';
import { bind, createTab, lastTab, openTab, tabs } from './tabs';

const sidebarWidth = createSavedStore('sidebarWidth', innerWidth < 1200 ? 230 : 272);

function firstDraft(tables: Table[]): string {
  const largest = tables.filter((table) => table.layer === 'gold').sort((a, b) => b.rows - a.rows)[0];
  return largest ? `select *\nfrom ${ident(largest.name)}` : '';
}

/** Turns a query in the address into a tab, and reports whether there was one. */
function openLinked(release?: number): boolean {
  const draft = draftIn(new URLSearchParams(location.search));
  if (!draft) return false;
  const shouldRun = history.state === 'run';
  const { id, sql, params } = openTab(draft, { replace: true });
  if (shouldRun) void execute(id, { statement: bind(sql, params), release, maxRows: rowLimit.get(), offset: 0 });
  return true;
}

export default function SqlPage() {
  const [params, release] = [useParams(), useRelease()];
  const catalog = useCatalog(release);
  const [open, width] = [useStore(tabs), useStore(sidebarWidth)];
  const areDraftsSaved = useStore(tabs.isSaved);
  // Read once, so that this window does not follow another from tab to tab.
  const [last, setLast] = useState(lastTab.get);
  const tab = open.find(({ id }) => id === params.get('tab')) ?? open.find(({ id }) => id === last) ?? open[0];
  const isElsewhere = params.has('tab') && params.get('tab') !== tab?.id;
  const [isBrowsing, setBrowsing] = useState(false);
  const editor = useRef<EditorView>(null);

  useEffect(() => {
    if (!openLinked(release) && tabs.get().length === 0 && !catalog.isPending) {
      const sql = firstDraft(catalog.data?.tables ?? []);
      if (params.has('tab')) createTab({ sql });
      else openTab({ sql }, { replace: true });
    }
  }, [params, release, catalog.isPending, catalog.data]);

  const shown = tab?.id;
  if (shown && shown !== last) setLast(shown);
  useEffect(() => {
    if (shown) lastTab.set(shown);
  }, [shown]);

  function insert(text: string) {
    editor.current?.dispatch(editor.current.state.replaceSelection(text));
    editor.current?.focus();
  }

  return (
    <div className={classes('columns sql-page', isBrowsing && 'browsing')}>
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
        <TabStrip open={open} shown={tab}>
          <Button
            className="browse"
            icon={PanelTop}
            label="Tables and queries"
            aria-pressed={isBrowsing}
            onClick={() => setBrowsing(!isBrowsing)}
          />
        </TabStrip>
        {isElsewhere && (
          <Note tone="warn">
            The address names a tab that is closed, or in another browser. To share a query, use Copy link.
          </Note>
        )}
        {!areDraftsSaved && (
          <Note tone="warn">
            The browser's storage is turned off or the disk is full, so your latest edits will be lost when you leave.
            Save or copy them first.
          </Note>
        )}
        {tab && <QueryPane key={tab.id} tab={tab} catalog={catalog.data} editor={editor} />}
      </div>
    </div>
  );
}
