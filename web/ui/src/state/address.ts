import { useMemo, useSyncExternalStore } from 'react';
import { navigate } from 'wouter/use-browser-location';
import type { keepDigits } from '../data/digits';

type Changes = Record<string, string | number | undefined>;

/** A page's address, with the parameters that are not empty. */
export function href(path: string, changes: Changes, base = ''): string {
  const search = new URLSearchParams(base);
  for (const [name, value] of Object.entries(changes)) {
    if (value) search.set(name, String(value));
    else search.delete(name);
  }
  return search.size > 0 ? `${path}?${search.toString()}` : path;
}

/** Changes some of the address's parameters, as a step that Back undoes unless it replaces the last. */
export function setParams(changes: Changes, options?: { replace: boolean }) {
  navigate(href(location.pathname, changes, location.search), options);
}

// The router announces its own steps with the last two.
const addressEvents = ['popstate', 'pushState', 'replaceState'];

function subscribe(listener: () => void) {
  addressEvents.forEach((name) => addEventListener(name, listener));
  return () => addressEvents.forEach((name) => removeEventListener(name, listener));
}

export function useParams(): URLSearchParams {
  const search = useSyncExternalStore(subscribe, () => location.search);
  return useMemo(() => new URLSearchParams(search), [search]);
}

/** The release that the address pins, or undefined for the newest. */
export function useRelease(): number | undefined {
  const release = Number(useParams().get('release'));
  return Number.isSafeInteger(release) && release > 0 ? release : undefined;
}

/** Reads a parameter that holds JSON, which anyone may have edited. */
export function parseParam(text: string | null, reviver?: typeof keepDigits): unknown {
  try {
    return JSON.parse(text ?? 'null', reviver);
  } catch {
    return null;
  }
}

export function oneOf<T extends string>(text: string | null | undefined, choices: readonly T[]): T | undefined {
  return choices.find((choice) => choice === text);
}
