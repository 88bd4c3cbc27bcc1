import { useSyncExternalStore } from 'react';
import { keepDigits } from '../data/digits';
import { readOverflow, writeOverflow } from './overflow';

/** A value outside React that components can follow. */
export interface Store<T> {
  get: () => T;
  set: (value: T) => void;
  subscribe: (listener: () => void) => () => void;
}

export function createStore<T>(initial: T): Store<T> {
  let value = initial;
  const listeners = new Set<() => void>();
  return {
    get: () => value,
    set(next) {
      value = next;
      listeners.forEach((listener) => listener());
    },
    subscribe(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
  };
}

function readLocal(key: string): string | null {
  try {
    return localStorage.getItem(key);
  } catch {
    return null;
  }
}

/** Reports whether the text is kept, which it is not if local storage is full or turned off. A null deletes it. */
function writeLocal(key: string, text: string | null): boolean {
  try {
    if (text === null) localStorage.removeItem(key);
    else localStorage.setItem(key, text);
    return true;
  } catch {
    return false;
  }
}

function parse<T>(text: string | null, initial: T): T {
  try {
    return (JSON.parse(text ?? 'null', keepDigits) as T | null) ?? initial;
  } catch {
    return initial;
  }
}

/** A store that survives a reload if local storage has room, and agrees with the browser's other windows. */
export function createSavedStore<T>(name: string, initial: T): Store<T> {
  const key = `tarn.${name}`;
  const store = createStore(parse(readLocal(key), initial));
  addEventListener('storage', (event) => {
    if (event.key === key) store.set(parse(readLocal(key), initial));
  });
  return {
    ...store,
    set(next) {
      store.set(next);
      writeLocal(key, JSON.stringify(next));
    },
  };
}

interface DraftStore<T> extends Store<T> {
  /** False while the browser keeps nothing. The value then lasts as long as the page. */
  isSaved: Store<boolean>;
}

/** A saved store for a user's own work, which goes to the overflow for as long as local storage is full. */
export async function openDraftStore<T>(name: string, initial: T): Promise<DraftStore<T>> {
  const key = `tarn.${name}`;
  const store = createStore(parse(readLocal(key) ?? (await readOverflow(key)), initial));
  const isSaved = createStore(true);
  const otherWindows = new BroadcastChannel(key);
  otherWindows.onmessage = ({ data }: MessageEvent<string>) => store.set(parse(data, initial));

  async function save(text: string) {
    const wasElsewhere = readLocal(key) === null;
    if (writeLocal(key, text)) {
      isSaved.set(true);
      if (wasElsewhere) await writeOverflow(key, null);
      return;
    }
    const isKept = await writeOverflow(key, text);
    // Local storage is read first, so its older text has to go, but only once the newer one is safe.
    if (isKept && JSON.stringify(store.get()) === text) writeLocal(key, null);
    isSaved.set(isKept);
  }

  return {
    ...store,
    isSaved,
    set(next) {
      const text = JSON.stringify(next);
      store.set(next);
      otherWindows.postMessage(text);
      void save(text);
    },
  };
}

export function useStore<T>(store: Store<T>): T {
  return useSyncExternalStore(store.subscribe, store.get);
}
