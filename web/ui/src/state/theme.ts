import { createSavedStore, createStore } from './store';

type Theme = 'light' | 'dark';

const system = matchMedia('(prefers-color-scheme: dark)');
const chosen = createSavedStore<Theme | ''>('theme', '');

/** The theme in force: the system's, until one is chosen. */
export const theme = createStore<Theme>('light');

export function followTheme() {
  const apply = () => {
    const current = chosen.get() || (system.matches ? 'dark' : 'light');
    document.documentElement.dataset.theme = current;
    theme.set(current);
  };
  system.addEventListener('change', apply);
  chosen.subscribe(apply);
  apply();
}

export const toggleTheme = () => chosen.set(theme.get() === 'dark' ? 'light' : 'dark');
