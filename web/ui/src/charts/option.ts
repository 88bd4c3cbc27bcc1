import type { BarSeriesOption, EChartsOption, LineSeriesOption, ScatterSeriesOption } from 'echarts';
import { formatValue, numberOf } from '../data/values';
import { colourOf, type Plot, type Series } from './plot';

type Drawn = LineSeriesOption | BarSeriesOption | ScatterSeriesOption;

const token = (name: string) => getComputedStyle(document.documentElement).getPropertyValue(name);

export function nearestPoint({ points }: Plot, x: number): number {
  const distance = (i: number) => Math.abs((points[i]?.x ?? 0) - x);
  return points.reduce((best, _, i) => (distance(i) < distance(best) ? i : best), 0);
}

/** Made of elements, never markup, so that a label is only ever text. */
function tooltipAt(plot: Plot, index: number): HTMLElement {
  const element = (tag: string, className: string, textContent = '') =>
    Object.assign(document.createElement(tag), { className, textContent });
  const point = plot.points[index];
  const tooltip = element('div', 'tooltip');
  tooltip.append(element('h3', '', `${point?.label ?? ''}${point?.partial ? ' (in part)' : ''}`));
  plot.series.forEach((series, i) => {
    const swatch = element('span', 'swatch');
    swatch.style.background = token(colourOf(series, i));
    tooltip.append(
      swatch,
      element('span', 'muted truncate', series.earlier?.[index] ?? series.name),
      element('b', 'numeric', formatValue(series.values[index], series.format)),
    );
  });
  return tooltip;
}

function drawSeries(plot: Plot, series: Series, index: number, yAxisIndex: number): Drawn[] {
  const color = token(colourOf(series, index));
  const stack = plot.stacked && !series.earlier ? 'whole' : undefined;
  const dataWhere = (keep: (i: number) => boolean) =>
    plot.points.map(({ x }, i) => [x, keep(i) ? (numberOf(series.values[i]) ?? (stack ? 0 : null)) : null]);
  const data = dataWhere(() => true);
  const common = { color, stack, yAxisIndex, data, silent: plot.type !== 'scatter', emphasis: { disabled: true } };
  const line = {
    ...common,
    type: 'line' as const,
    showSymbol: plot.points.length === 1,
    symbol: 'circle',
    symbolSize: 6,
  };
  if (series.earlier) return [{ ...line, z: 1, lineStyle: { width: 1.25, opacity: 0.65 } }];
  if (plot.type === 'scatter') return [{ ...common, type: 'scatter', symbolSize: 6, itemStyle: { opacity: 0.6 } }];
  if (plot.type === 'bar') {
    return [{ ...common, type: 'bar', barMaxWidth: 40, itemStyle: { borderRadius: stack ? 0 : [3, 3, 0, 0] } }];
  }
  if (stack) return [{ ...line, lineStyle: { width: 1.25 }, areaStyle: { opacity: 0.45 } }];

  // A period that the range cuts short is dashed, or it would look like a fall.
  const isPartial = (i: number) => plot.points[i]?.partial ?? false;
  const isAlone = plot.series.filter((other) => !other.earlier).length === 1;
  const colorStops = [
    { offset: 0, color: `${color}38` },
    { offset: 1, color: `${color}00` },
  ];
  const areaStyle = isAlone ? { color: { type: 'linear' as const, x: 0, y: 0, x2: 0, y2: 1, colorStops } } : undefined;
  const whole = { ...line, data: dataWhere((i) => !isPartial(i)), lineStyle: { width: 1.75 }, areaStyle };
  const edges = dataWhere((i) => [i - 1, i, i + 1].some(isPartial));
  // A value with a gap on each side makes no line, so it gets a dot.
  const isGap = (i: number) => numberOf(series.values[i]) === null;
  const dots = dataWhere((i) => isGap(i - 1) && isGap(i + 1));
  return [
    whole,
    { ...line, data: edges, lineStyle: { width: 1.5, type: 'dashed' } },
    { ...common, type: 'scatter', data: dots, symbolSize: 5 },
  ];
}

const timeLabels = { year: '{yyyy}', month: '{MMM}', day: '{MMM} {d}', hour: '{HH}:{mm}', minute: '{HH}:{mm}' };

export function optionOf(plot: Plot): EChartsOption {
  const text = { color: token('--muted'), fontFamily: token('--sans'), fontSize: 11, hideOverlap: true };
  const axisLine = { lineStyle: { color: token('--line-strong') } };
  const along = { axisLine, axisTick: { show: false }, splitLine: { show: false } };
  // Series in another format than the first, such as a rate beside an amount, get an axis of their own.
  const formats = [...new Set(plot.series.map((series) => series.format))].slice(0, plot.stacked ? 1 : 2);
  const day = 86_400_000;
  return {
    useUTC: true,
    animation: false,
    grid: { left: 0, right: 8, top: 10, bottom: 4, outerBoundsMode: 'same', outerBoundsContain: 'axisLabel' },
    xAxis: {
      time: {
        ...along,
        type: 'time' as const,
        minInterval: plot.grain ? day : 1000,
        axisLabel: { ...text, formatter: timeLabels },
      },
      value: { ...along, type: 'value' as const, scale: true, axisLabel: text },
      category: {
        ...along,
        type: 'category' as const,
        data: plot.points.map((point) => point.label),
        axisLabel: { ...text, width: 120, overflow: 'truncate' as const },
      },
    }[plot.axis],
    yAxis: formats.map((format, i) => ({
      type: 'value',
      scale: plot.type === 'scatter',
      splitNumber: 4,
      splitLine: { show: i === 0, lineStyle: { color: token('--line') } },
      axisLine: { show: false },
      axisTick: { show: false },
      axisLabel: { ...text, formatter: (value: number) => formatValue(value, format, 'short') },
    })),
    tooltip: {
      trigger: plot.type === 'scatter' ? 'item' : 'axis',
      axisPointer: axisLine,
      confine: true,
      padding: 0,
      borderWidth: 0,
      backgroundColor: 'transparent',
      shadowColor: 'transparent',
      transitionDuration: 0.1,
      formatter: (hovered) => tooltipAt(plot, [hovered].flat()[0]?.dataIndex ?? 0),
    },
    series: plot.series.flatMap((series, i) =>
      drawSeries(plot, series, i, Math.max(formats.indexOf(series.format), 0)),
    ),
  };
}
