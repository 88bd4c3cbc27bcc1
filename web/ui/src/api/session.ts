import { createSavedStore, createStore } from '../state/store';

export const token = createSavedStore('token', '');

/** Why the server turned the last token down. */
export const refusal = createStore('');

export function signIn(text: string) {
  refusal.set('');
  token.set(text);
}

export function signOut(reason = '') {
  refusal.set(reason);
  token.set('');
}

/** A sign-in link has the token in its fragment, which is never sent. It must not stay in the history either. */
export function takeTokenFromAddress() {
  const given = new URLSearchParams(location.hash.slice(1)).get('token');
  if (given) {
    history.replaceState(null, '', location.pathname + location.search);
    signIn(given);
  }
}
