import type { Statement } from '../../api/types';
import { parametersOf, parseParameter } from '../../data/sqlText';
import { setParams } from '../../state/address';
import { createSavedStore } from '../../state/store';
import { forgetExecution } from './execution';

export interface Tab {
  id: string;
  name: string;
  sql: string;
  /** What is typed in each parameter's box. */
  params: Record<string, string>;
}

export const tabs = createSavedStore<Tab[]>('tabs', []);

/** The tab to show when the address names none. */
export const lastTab = createSavedStore('lastTab', '');

export function updateTab(id: string, change: Partial<Tab>) {
  tabs.set(tabs.get().map((tab) => (tab.id === id ? { ...tab, ...change } : tab)));
}

export function showTab(id: string, options?: { replace: boolean }) {
  setParams({ tab: id, sql: undefined, params: undefined, name: undefined }, options);
}

/** Opens a new tab, unless one already holds the same query. */
export function openTab(draft: Partial<Omit<Tab, 'id'>> = {}, options?: { replace: boolean }): Tab {
  const open = tabs.get();
  const contentOf = ({ sql, params = {} }: Partial<Tab>) => JSON.stringify([sql, params]);
  let tab = open.find((other) => draft.sql && contentOf(other) === contentOf(draft));
  if (!tab) {
    const number = 1 + Math.max(0, ...open.map((other) => Number(/^Query (\d+)$/.exec(other.name)?.[1] ?? 0)));
    const id = Math.random().toString(36).slice(2, 8);
    tab = { id, name: draft.name ?? `Query ${number}`, sql: draft.sql ?? '', params: draft.params ?? {} };
    tabs.set([...open, tab]);
  }
  showTab(tab.id, options);
  return tab;
}

/** The tab closed last, so that a slip loses no draft. */
export const closedTab = createSavedStore<Tab | null>('closedTab', null);

export function closeTab(tab: Tab, isShown: boolean) {
  const at = tabs.get().findIndex(({ id }) => id === tab.id);
  const rest = tabs.get().toSpliced(at, 1);
  const next = rest[at] ?? rest.at(-1);
  forgetExecution(tab.id);
  if (tab.sql.trim()) closedTab.set(tab);
  tabs.set(rest);
  if (!next) openTab({}, { replace: true });
  else if (isShown) showTab(next.id, { replace: true });
}

/** Some SQL with the values of the parameters that it uses. */
export function bind(sql: string, typed: Tab['params']): Statement {
  const boxes = new Map(Object.entries(typed));
  return {
    sql,
    params: Object.fromEntries(parametersOf(sql).map((name) => [name, parseParameter(boxes.get(name) ?? '')])),
  };
}
