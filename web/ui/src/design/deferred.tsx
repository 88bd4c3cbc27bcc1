import { useQuery } from '@tanstack/react-query';
import type { ComponentType } from 'react';
import { Loading } from './states';

let modules = 0;

/**
 * A component whose code is fetched when it is first shown. It stands in for React's `lazy`, as Suspense keeps a
 * fallback up for 300 ms however soon the code arrives.
 */
export function deferred<Props extends object>(load: () => Promise<{ default: ComponentType<Props> }>) {
  const queryKey = ['module', ++modules];
  return function Deferred(props: Props) {
    const { data } = useQuery({
      queryKey,
      queryFn: load,
      staleTime: 'static',
      gcTime: Infinity,
      structuralSharing: false,
      throwOnError: true,
    });
    return data ? <data.default {...props} /> : <Loading />;
  };
}
