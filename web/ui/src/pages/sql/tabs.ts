import type { Statement } from '../../api/types';
import { isListOfValues, parametersOf, parseParameter } from '../../data/sqlText';
import { setParams } from '../../state/address';
import { createSavedStore, openDraftStore } from '../../state/store';
import type { ChartSettings } from './chartChoice';
import type { Refinement } from './refine';

export interface Tab {
  id: string;
  name: string;
  sql: string;
  /** What is typed in each parameter's box. */
  params: Record<string, string>;
  chart?: ChartSettings;
  /** The grid's sort and filters, which hold for as long as the statement, here as a subquery, stays the same. */
  grid?: { subquery?: string; refinement: Refinement };
}

export const tabs = await openDraftStore<Tab[]>('tabs', []);

/** The tab to show when the address names none. */
export const lastTab = createSavedStore('lastTab', '');

export function updateTab(id: string, change: Partial<Tab>) {
  tabs.set(tabs.get().map((tab) => (tab.id === id ? { ...tab, ...change } : tab)));
}

export function showTab(id: string, options?: { replace: boolean }) {
  setParams({ tab: id, sql: '', params: '', name: '', chart: '', grid: '' }, options);
}

type Draft = Partial<Omit<Tab, 'id'>>;

export function createTab(draft: Draft): Tab {
  const open = tabs.get();
  const number = 1 + Math.max(0, ...open.map((other) => Number(/^Query (\d+)$/.exec(other.name)?.[1] ?? 0)));
  const id = Math.random().toString(36).slice(2, 8);
  const tab = { ...draft, id, name: draft.name ?? `Query ${number}`, sql: draft.sql ?? '', params: draft.params ?? {} };
  tabs.set([...open, tab]);
  return tab;
}

/** Opens a new tab, unless one already holds the same query. A draft without values takes those that the tab has. */
export function openTab(draft: Draft = {}, options?: { replace: boolean }): Tab {
  const holdsDraft = (tab: Tab) => {
    const contentOf = ({ sql, params = tab.params, chart = tab.chart, grid }: Draft) =>
      JSON.stringify([sql, params, chart, grid]);
    return draft.sql && contentOf(draft) === contentOf(tab);
  };
  const tab = tabs.get().find(holdsDraft) ?? createTab(draft);
  showTab(tab.id, options);
  return tab;
}

const mostClosed = 50;

/** The tabs closed last, newest first, so that a slip loses no draft. */
export const closedTabs = await openDraftStore<Tab[]>('closedTabs', []);

export function reopenTab(tab: Tab) {
  tabs.set([...tabs.get(), tab]);
  closedTabs.set(closedTabs.get().filter(({ id }) => id !== tab.id));
  showTab(tab.id);
}

export function closeTab(tab: Tab, isShown: boolean) {
  const at = tabs.get().findIndex(({ id }) => id === tab.id);
  const rest = tabs.get().toSpliced(at, 1);
  const next = rest[at] ?? rest.at(-1);
  if (tab.sql.trim()) closedTabs.set([tab, ...closedTabs.get()].slice(0, mostClosed));
  tabs.set(rest);
  if (!next) openTab({}, { replace: true });
  else if (isShown) showTab(next.id, { replace: true });
}

/** Some SQL with the values of the parameters that it uses. An empty box gives no value. */
export function bind(sql: string, typed: Tab['params']): Statement {
  const boxes = new Map(Object.entries(typed));
  const given = parametersOf(sql).flatMap((name) => {
    const text = boxes.get(name);
    return text?.trim() ? [[name, parseParameter(text)] as const] : [];
  });
  return { sql, params: Object.fromEntries(given) };
}

export const unboundIn = ({ sql, params }: Statement) =>
  parametersOf(sql).filter((name) => !Object.hasOwn(params, name));

/** Why a statement cannot run with what its boxes hold, if there is a reason. */
export function faultInBoxes(statement: Statement, typed: Tab['params']): string | undefined {
  const unbound = unboundIn(statement).map((name) => `\`$${name}\``);
  if (unbound.length > 0) {
    return `give a value for ${unbound.join(', ')}. For empty text type \`''\`, and for NULL \`null\`.`;
  }
  const [list] =
    Object.entries(typed).find(([name, text]) => Object.hasOwn(statement.params, name) && isListOfValues(text)) ?? [];
  return (
    list && `\`$${list}\` takes one value. For several, write \`in string_split($${list}, ',')\` and type \`a,b\`.`
  );
}
