import type { Completion, CompletionContext, CompletionResult } from '@codemirror/autocomplete';
import { syntaxTree } from '@codemirror/language';
import type { Table } from '../../api/types';
import { ident, isReserved, statementAt } from '../../data/sqlText';
import { shortType } from '../../data/values';
import { functions, keywords } from './dialect';

const name = String.raw`(?:"(?:[^"]|"")+"|[\p{L}_][\p{L}\d_]*)`;
const beingTyped = new RegExp(String.raw`(?:(${name})\.)?("[^"]*|[\p{L}_][\p{L}\d_]*)?$`, 'u');
const namesWithAliases = new RegExp(String.raw`(${name})(?=\s+(?:as\s+)?(${name})|)`, 'giu');

const fold = (written: string) => written.replace(/^"|"$/g, '').replaceAll('""', '"').toLowerCase();

/** The tables that a statement names, by those names and by their aliases. */
function tablesIn(statement: string, tables: Table[]): Map<string, Table> {
  const found = new Map<string, Table>();
  for (const [, written = '', alias] of statement.matchAll(namesWithAliases)) {
    const table = tables.find((candidate) => candidate.name === fold(written));
    if (table) found.set(table.name, table);
    if (table && alias && !isReserved(alias)) found.set(fold(alias), table);
  }
  return found;
}

const columnsOf = (table: Table): Completion[] =>
  table.columns.map((column) => ({
    label: column.name,
    apply: ident(column.name),
    type: 'property',
    detail: shortType(column.type),
    info: column.description,
    boost: 2,
  }));

const tableOption = (table: Table): Completion => ({
  label: table.name,
  apply: ident(table.name),
  type: 'class',
  detail: table.layer,
  info: table.description,
  boost: table.layer === 'gold' ? 1 : 0,
});

const words: Completion[] = [
  ...keywords.map((label) => ({ label, type: 'keyword' })),
  ...functions.map((label) => ({ label, type: 'function', detail: 'function', boost: -1 })),
];

export function complete(context: CompletionContext, tables: Table[]): CompletionResult | null {
  const { state, pos } = context;
  const node = syntaxTree(state).resolveInner(pos, -1);
  if (/String|Comment|Number|SpecialVar/.test(node.name)) return null;
  const line = state.sliceDoc(Math.max(state.doc.lineAt(pos).from, pos - 300), pos);
  const isQuoted = line.split('"').length % 2 === 0;
  const [, qualifier, typed = ''] = beingTyped.exec(isQuoted ? line : line.replace(/"[^".]*$/, ' ')) ?? [];
  if (!typed && !qualifier && !context.explicit) return null;

  const text = state.doc.toString();
  const span = statementAt(text, pos);
  const named = tablesIn(text.slice(span?.from, span?.to), tables);
  const from = pos - typed.length;
  let options: Completion[];
  if (qualifier) {
    const table = named.get(fold(qualifier));
    options = table ? columnsOf(table) : [];
  } else if (/\b(from|join|describe|summarize)\s+$/i.test(state.sliceDoc(Math.max(from - 40, 0), from))) {
    options = tables.map(tableOption);
  } else {
    options = [...[...new Set(named.values())].flatMap(columnsOf), ...tables.map(tableOption), ...words];
  }
  if (!isQuoted) return { from, options, validFor: /^[\p{L}\d_]*$/u };
  // Within quotes that are already open, only the name is missing.
  const closing = state.sliceDoc(pos, pos + 1) === '"' ? '' : '"';
  const names = options.filter((option) => option.apply);
  return {
    from: from + 1,
    options: names.map((one) => ({ ...one, apply: one.label.replaceAll('"', '""') + closing })),
  };
}
