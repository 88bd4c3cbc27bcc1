import type { EditorView } from '@codemirror/view';
import { AlignLeft, Bookmark, Link2, Play, Square } from 'lucide-react';
import { type RefObject, useState } from 'react';
import type { Catalog } from '../../api/types';
import { sqlHref } from '../../app/links';
import { parametersOf } from '../../data/sqlText';
import { formatCount } from '../../data/values';
import { Button, mod, Select } from '../../design/controls';
import { Splitter } from '../../design/Splitter';
import { copy } from '../../design/Toast';
import { useRelease } from '../../state/address';
import { createSavedStore, useStore } from '../../state/store';
import { Editor } from './Editor';
import { formatSql, targetOf } from './editorSetup';
import { execute, reexecute, useExecution } from './execution';
import { Results } from './Results';
import { SaveDialog } from './SavedQueries';
import { bind, type Tab, updateTab } from './tabs';

export const rowLimit = createSavedStore('rowLimit', 10_000);
const editorHeight = createSavedStore('editorHeight', 240);

interface Props {
  tab: Tab;
  catalog?: Catalog;
  editor: RefObject<EditorView | null>;
}

export function QueryPane({ tab, catalog, editor }: Props) {
  const release = useRelease();
  const execution = useExecution(tab.id);
  const [hasSelection, setHasSelection] = useState(false);
  const [isSaving, setSaving] = useState(false);
  const height = useStore(editorHeight);
  const mostRows = catalog?.maxRows ?? 100_000;
  const maxRows = Math.min(useStore(rowLimit), mostRows);
  const limits = [...new Set([100, 1000, 10_000, 100_000, maxRows, mostRows])].filter((limit) => limit <= mostRows);

  function run() {
    const target = editor.current && targetOf(editor.current.state);
    if (!editor.current || !target) return;
    const statement = bind(editor.current.state.sliceDoc(target.from, target.to), tab.params);
    void execute(tab.id, { statement, release, maxRows, offset: target.from });
  }

  function setLimit(limit: number) {
    rowLimit.set(limit);
    if (execution.answer?.result.truncated && !execution.running)
      reexecute(tab.id, execution.answer, { maxRows: limit });
  }

  const isBlank = !tab.sql.trim();
  const link = () => location.origin + sqlHref(bind(tab.sql, tab.params), tab.name, release);
  return (
    <>
      <div className="toolbar">
        {execution.running ? (
          <Button icon={Square} onClick={execution.running.cancel}>
            Cancel
          </Button>
        ) : (
          <Button variant="primary" icon={Play} disabled={isBlank} onClick={run}>
            Run {hasSelection ? 'selection' : 'statement'} <kbd aria-hidden>{mod}+Enter</kbd>
          </Button>
        )}
        <Select
          label="Row limit"
          value={maxRows}
          options={limits.sort((a, b) => a - b).map((value) => ({ value, label: `Limit ${formatCount(value)}` }))}
          onChange={setLimit}
        />
        <span className="grow" />
        <Button
          variant="quiet"
          icon={AlignLeft}
          disabled={isBlank}
          onClick={() => void (editor.current && formatSql(editor.current))}
        >
          Format
        </Button>
        <Button variant="quiet" icon={Link2} disabled={isBlank} onClick={() => copy(link(), 'a link to this query')}>
          Copy link
        </Button>
        <Button variant="quiet" icon={Bookmark} disabled={isBlank} onClick={() => setSaving(true)}>
          Save
        </Button>
      </div>
      <Editor
        tab={tab}
        failure={execution.failure}
        height={height}
        viewRef={editor}
        tables={() => catalog?.tables ?? []}
        run={run}
        save={() => setSaving(!isBlank)}
        onUpdate={(state) => {
          setHasSelection(!state.selection.main.empty);
          if (state.doc.toString() !== tab.sql) updateTab(tab.id, { sql: state.doc.toString() });
        }}
      />
      <Parameters tab={tab} onRun={run} />
      <Splitter
        label="Height of the editor"
        orientation="horizontal"
        size={height}
        min={60}
        max={900}
        onResize={editorHeight.set}
      />
      <Results tab={tab} execution={execution} />
      {isSaving && <SaveDialog tab={tab} onClose={() => setSaving(false)} />}
    </>
  );
}

function Parameters({ tab, onRun }: { tab: Tab; onRun: () => void }) {
  const names = parametersOf(tab.sql);
  if (names.length === 0) return null;
  return (
    <div className="toolbar" style={{ gap: '6px 14px', borderBottom: 0 }}>
      {names.map((name) => (
        <label key={name} className="row parameter mono">
          ${name}
          <input
            className="input"
            title="A number, true, false, null or text. Single quotes make anything text."
            value={Object.hasOwn(tab.params, name) ? tab.params[name] : ''}
            onChange={(event) => updateTab(tab.id, { params: { ...tab.params, [name]: event.target.value } })}
            onKeyDown={(event) => {
              if (event.key === 'Enter') onRun();
            }}
          />
        </label>
      ))}
    </div>
  );
}
