import { keepPreviousData, QueryClient, skipToken, useQuery } from '@tanstack/react-query';
import { useRelease } from '../state/address';
import { api, body, parseExactly, problemOf } from './client';
import { token } from './session';
import type { Format, MetricQuery, MetricResult, RowsQuery, Statement } from './types';

export const queryClient = new QueryClient({
  defaultOptions: {
    // The server is usually on this machine, so being offline is no reason to wait.
    queries: {
      networkMode: 'always',
      staleTime: 30_000,
      retry: (failures, error) => failures < 2 && problemOf(error)?.status === 429,
    },
    mutations: { networkMode: 'always' },
  },
});

// What one token has read, the next must not see.
token.subscribe(() => queryClient.clear());

export function useIdentity() {
  return useQuery({ queryKey: ['identity'], queryFn: () => body(api.GET('/api/auth/identity')), staleTime: Infinity });
}

export const useIsOperator = () => useIdentity().data?.role === 'operator';

export function useCatalog(release?: number) {
  return useQuery({
    queryKey: ['catalog', release],
    queryFn: () => body(api.GET('/api/catalog', { params: { query: { release } } })),
    placeholderData: keepPreviousData,
  });
}

export function useMetrics() {
  const release = useRelease();
  return useQuery({
    queryKey: ['metrics', release],
    queryFn: () => body(api.GET('/api/metrics', { params: { query: { release } } })),
    placeholderData: keepPreviousData,
    staleTime: 2000,
  });
}

export function useDashboards() {
  return useQuery({ queryKey: ['dashboards'], queryFn: () => body(api.GET('/api/dashboards')), staleTime: 2000 });
}

export function useSavedQueries() {
  return useQuery({ queryKey: ['saved'], queryFn: () => body(api.GET('/api/queries')), staleTime: 2000 });
}

export function useLineage() {
  return useQuery({ queryKey: ['lineage'], queryFn: () => body(api.GET('/api/lineage')) });
}

export function useQuarantine() {
  return useQuery({ queryKey: ['quarantine'], queryFn: () => body(api.GET('/api/quality/quarantine')) });
}

export function runSql(statement: Statement, options: { release?: number; maxRows?: number }, signal?: AbortSignal) {
  return body(api.POST('/api/sql', { body: { sql: statement.sql, params: statement.params, ...options }, signal }));
}

export function useSql(statement: Statement | undefined, maxRows?: number) {
  const release = useRelease();
  return useQuery({
    queryKey: ['sql', statement, release, maxRows],
    queryFn: statement ? ({ signal }) => runSql(statement, { release, maxRows }, signal) : skipToken,
  });
}

/** Keeps the last answer on show while the next is fetched. Its `request` says which one that is. */
export function useMetricQuery(request: MetricQuery | undefined) {
  const release = useRelease();
  const ask = async (asked: MetricQuery, signal: AbortSignal) => {
    const text = await body(api.POST('/api/metrics/query', { body: { ...asked, release }, parseAs: 'text', signal }));
    return { ...(parseExactly(text) as MetricResult), request: asked };
  };
  return useQuery({
    queryKey: ['metric', request, release],
    queryFn: request ? ({ signal }) => ask(request, signal) : skipToken,
    placeholderData: request ? keepPreviousData : undefined,
  });
}

export function useRowsStatement(request: RowsQuery) {
  const asked = { ...request, release: useRelease() };
  return useQuery({
    queryKey: ['rows', asked],
    queryFn: async () =>
      parseExactly(await body(api.POST('/api/metrics/rows', { body: asked, parseAs: 'text' }))) as Statement,
  });
}

/** Saves all of a statement's rows as a file, however few of them are on show. */
export async function download({ sql, params }: Statement, format: Format, name: string, release?: number) {
  const request = { sql, params, format, release, download: true };
  const file = await body(api.POST('/api/sql', { body: request, parseAs: 'blob' }));
  const link = Object.assign(document.createElement('a'), {
    href: URL.createObjectURL(file),
    download: `${name}.${format}`,
  });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
