import { useEffect, useMemo } from 'react';
import type { Trend } from '../../metrics/trend';
import { createStore, type Store, useStore } from '../../state/store';

/** The values of a split in the order in which any chart of the page first drew them. */
export type Palette = Store<string[]>;

export const createPalette = (): Palette => createStore<string[]>([]);

const joined = (names: string[], { series }: Trend) => [...new Set([...names, ...series.map(({ name }) => name)])];

/** Gives each value of a split the colour that it has in the page's other charts. */
export function usePalette(palette: Palette, plot: Trend | undefined): Trend | undefined {
  const names = useStore(palette);
  useEffect(() => {
    if (plot) palette.set(joined(palette.get(), plot));
  }, [palette, plot]);
  return useMemo(() => {
    if (!plot) return undefined;
    const all = joined(names, plot);
    return { ...plot, series: plot.series.map((one) => ({ ...one, colour: all.indexOf(one.name) })) };
  }, [names, plot]);
}
