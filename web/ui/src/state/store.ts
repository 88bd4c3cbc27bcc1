import { useSyncExternalStore } from 'react';
import { keepDigits } from '../data/digits';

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

/** A store that survives a reload, and agrees with the browser's other windows. */
export function createSavedStore<T>(name: string, initial: T): Store<T> {
  const key = `tarn.${name}`;
  const read = (): T => {
    try {
      return (JSON.parse(localStorage.getItem(key) ?? 'null', keepDigits) as T | null) ?? initial;
    } catch {
      return initial;
    }
  };
  const store = createStore(read());
  addEventListener('storage', (event) => {
    if (event.key === key) store.set(read());
  });
  return {
    ...store,
    set(next) {
      store.set(next);
      try {
        localStorage.setItem(key, JSON.stringify(next));
      } catch {
        // Storage is full or turned off: the value lasts as long as the page.
      }
    },
  };
}

export function useStore<T>(store: Store<T>): T {
  return useSyncExternalStore(store.subscribe, store.get);
}
