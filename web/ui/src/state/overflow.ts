// IndexedDB has far more room than local storage, but is not written at once. So it takes only what does not fit there.

const table = 'texts';

let opening: Promise<IDBDatabase> | undefined;

function open() {
  return new Promise<IDBDatabase>((resolve, reject) => {
    const request = indexedDB.open('tarn');
    request.onupgradeneeded = () => request.result.createObjectStore(table);
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error ?? new Error('IndexedDB does not open'));
  });
}

async function transact(mode: IDBTransactionMode, ask: (texts: IDBObjectStore) => IDBRequest): Promise<unknown> {
  opening ??= open();
  const transaction = (await opening).transaction(table, mode);
  const request = ask(transaction.objectStore(table));
  transaction.commit();
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error ?? new Error('IndexedDB gave up'));
  });
}

/** Null if there is none, or if the browser's storage is turned off. */
export async function readOverflow(key: string): Promise<string | null> {
  const text = await transact('readonly', (texts) => texts.get(key)).catch(() => null);
  return typeof text === 'string' ? text : null;
}

/** Reports whether the text is kept. A null deletes it. */
export const writeOverflow = (key: string, text: string | null) =>
  transact('readwrite', (texts) => (text === null ? texts.delete(key) : texts.put(text, key))).then(
    () => true,
    () => false,
  );
