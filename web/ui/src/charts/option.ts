import type { BarSeriesOption, EChartsOption, LineSeriesOption, ScatterSeriesOption } from 'echarts';
import { dayOf, formatClock, formatPeriod } from '../data/days';
import { formatValue, numberOf, timeOf } from '../data/values';
import { axisFormatOf, colourOf, earlierColour, type Plot, type Series } from './plot';

type Drawn = LineSeriesOption | BarSeriesOption | ScatterSeriesOption;

const token = (name: string) => getComputedStyle(document.documentElement).getPropertyValue(name);

/** A canvas knows nothing of CSS variables. */
const resolve = (colour: string) => colour.replace(/^var\((.+)\)$/, (_, name: string) => token(name));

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
  if (point?.earlier) tooltip.append(element('p', 'muted', `Against ${point.earlier}`));
  plot.series.forEach((series, i) => {
    const { name, format, values, earlier } = series;
    const swatch = element('span', 'swatch');
    swatch.style.background = colourOf(series, i);
    const line = element('div', '');
    line.append(
      swatch,
      element('span', 'muted truncate', name),
      element('b', 'numeric', formatValue(values[index], format)),
    );
    if (point?.earlier) line.append(element('span', 'muted numeric', formatValue(earlier[index], format)));
    tooltip.append(line);
  });
  return tooltip;
}

type Heights = (number | null)[];

// By default, negative parts would hang below zero, and the stack would end above the whole.
const common = { silent: true, emphasis: { disabled: true }, stackStrategy: 'all' as const };
const line = { ...common, type: 'line' as const, showSymbol: false, symbol: 'circle', symbolSize: 6 };

const dataOf = ({ points }: Plot, heights: Heights, keep: (i: number) => boolean = () => true) =>
  points.map(({ x }, i) => [x, keep(i) ? (heights[i] ?? null) : null]);

/** A value with a gap on each side makes no line, so it gets a dot. */
function dotsOf(plot: Plot, heights: Heights) {
  const isGap = (i: number) => (heights[i] ?? null) === null;
  return {
    ...common,
    type: 'scatter' as const,
    data: dataOf(plot, heights, (i) => isGap(i - 1) && isGap(i + 1)),
    symbolSize: 5,
  };
}

/** How high some series reach together at each point. It is null where none has a value. */
function heightsOf({ points }: Plot, stacked: unknown[][]): Heights {
  return points.map((_, i) => {
    const known = stacked.flatMap((values) => numberOf(values[i]) ?? []);
    return known.length > 0 ? known.reduce((sum, value) => sum + value) : null;
  });
}

function drawSeries(plot: Plot, series: Series, colour: string, whole: Heights): Drawn[] {
  const color = resolve(colour);
  const heights = heightsOf(plot, [series.values]);
  const data = dataOf(plot, heights);
  // A period that the range cuts short is dashed or pale, or it would look like a fall.
  const isPartial = (i: number) => plot.points[i]?.partial ?? false;
  if (plot.type === 'scatter') {
    return [{ ...common, type: 'scatter', silent: false, color, data, symbolSize: 6, itemStyle: { opacity: 0.6 } }];
  }
  const isWhole = (i: number) => !isPartial(i);
  const isEdge = (i: number) => [i - 1, i, i + 1].some(isPartial);
  const dashed = { width: 1.5, type: 'dashed' as const };
  if (plot.type === 'bar') {
    const bars = data.map((value, i) => (isPartial(i) ? { value, itemStyle: { opacity: 0.5 } } : value));
    return [{ ...common, type: 'bar', color, data: bars, barMaxWidth: 40, itemStyle: { borderRadius: [3, 3, 0, 0] } }];
  }
  if (plot.stacked) {
    // A part without a value adds no height to the others. Where none has one, the whole stack has a gap.
    const band = whole.map((total, i) => (total === null ? null : (heights[i] ?? 0)));
    return [
      {
        ...line,
        color,
        stack: 'whole',
        data: dataOf(plot, band, isWhole),
        lineStyle: { width: 1.25 },
        areaStyle: { opacity: 0.45 },
      },
      {
        ...line,
        color,
        stack: 'edges',
        data: dataOf(plot, band, isEdge),
        lineStyle: dashed,
        areaStyle: { opacity: 0.15 },
      },
      { ...dotsOf(plot, band), color, stack: 'dots' },
    ];
  }

  const colorStops = [
    { offset: 0, color: `${color}38` },
    { offset: 1, color: `${color}00` },
  ];
  const isAlone = plot.series.length === 1;
  const areaStyle = isAlone ? { color: { type: 'linear' as const, x: 0, y: 0, x2: 0, y2: 1, colorStops } } : undefined;
  return [
    { ...line, color, data: dataOf(plot, heights, isWhole), lineStyle: { width: 1.75 }, areaStyle },
    { ...line, color, data: dataOf(plot, heights, isEdge), lineStyle: dashed },
    { ...dotsOf(plot, heights), color },
  ];
}

function drawEarlier(plot: Plot, stacked: Series[], colour: string): Drawn[] {
  const heights = heightsOf(
    plot,
    stacked.map((series) => series.earlier),
  );
  const look = { color: resolve(colour), z: plot.stacked ? 3 : 1 };
  const opacity = colour === earlierColour ? 0.65 : 0.4;
  return [
    { ...line, ...look, data: dataOf(plot, heights), lineStyle: { width: 1.25, opacity } },
    { ...dotsOf(plot, heights), ...look, itemStyle: { opacity } },
  ];
}

function drawAll(plot: Plot, formats: Series['format'][]): Drawn[] {
  const whole = heightsOf(
    plot,
    plot.series.map((series) => series.values),
  );
  const isOneLine = plot.stacked || plot.series.length === 1;
  const drawn = plot.series.flatMap((series, i) => {
    const earlier = plot.comparison && !isOneLine ? drawEarlier(plot, [series], colourOf(series, i)) : [];
    const yAxisIndex = formats.indexOf(axisFormatOf(series));
    return [...drawSeries(plot, series, colourOf(series, i), whole), ...earlier].map((one) => ({ ...one, yAxisIndex }));
  });
  return plot.comparison && isOneLine ? [...drawn, ...drawEarlier(plot, plot.series, earlierColour)] : drawn;
}

const timeLabels = { year: '{yyyy}', month: '{MMM}', day: '{MMM} {d}', hour: '{HH}:{mm}', minute: '{HH}:{mm}' };

const mostTicks = 12;
const axisWidth = 48;

const day = 86_400_000;

/** The axis's own hours are not the clock's on one side of a change, so the ticks are some of the points. */
function clockTicksOf({ points }: Plot) {
  const every = Math.ceil(points.length / mostTicks);
  const walls = new Map(points.filter((_, i) => i % every === 0).map(({ x, cell }) => [x, timeOf(cell) ?? x]));
  return { customValues: [...walls.keys()], formatter: (x: number) => formatClock(walls.get(x) ?? x) };
}

/** An axis of more days than this names no hours. */
const mostDaysWithHours = 10;

/** Long periods, and a few of any length, are labelled as what they are. The calendar's own ticks would fall between. */
function timeTicksOf(plot: Plot) {
  const { grain, points, clocksChange } = plot;
  const length = (points.at(-1)?.x ?? 0) - (points[0]?.x ?? 0);
  if (clocksChange && length <= mostDaysWithHours * day) return clockTicksOf(plot);
  if (!grain || grain === 'day' || (points.length > mostTicks && (grain === 'week' || grain === 'month'))) {
    return { formatter: timeLabels };
  }
  const every = Math.ceil(points.length / mostTicks);
  return {
    customValues: points.filter((_, i) => i % every === 0).map(({ x }) => x),
    formatter: (x: number) => formatPeriod(dayOf(x), grain === 'week' ? 'day' : grain),
  };
}

const [mostSlanted, charactersAcross] = [40, 100];

/** A reader cannot tell the name of a category from its neighbours', so names that do not fit side by side slant. */
function slantOf({ points }: Plot) {
  const isCrowded = points.some(({ label }) => label.length * points.length > charactersAcross);
  return isCrowded && points.length <= mostSlanted ? { interval: 0, rotate: 45 } : {};
}

export function optionOf(plot: Plot): EChartsOption {
  const text = { color: token('--muted'), fontFamily: token('--sans'), fontSize: 11, hideOverlap: true };
  const axisLine = { lineStyle: { color: token('--line-strong') } };
  const along = { axisLine, axisTick: { show: false }, splitLine: { show: false } };
  // Series in another format than the first, such as a rate beside an amount, get an axis of their own.
  const formats = [...new Set(plot.series.map(axisFormatOf))];
  return {
    useUTC: true,
    animation: false,
    grid: { left: 0, right: 8, top: 10, bottom: 4, outerBoundsMode: 'same', outerBoundsContain: 'axisLabel' },
    xAxis: {
      time: {
        ...along,
        type: 'time' as const,
        minInterval: plot.grain ? day : 1000,
        axisLabel: { ...text, ...timeTicksOf(plot) },
      },
      value: {
        ...along,
        type: 'value' as const,
        scale: true,
        minInterval: plot.points.every(({ x }) => Number.isInteger(x)) ? 1 : undefined,
        axisLabel: { ...text, formatter: (x: number) => String(x) }, // it may be a year
      },
      category: {
        ...along,
        type: 'category' as const,
        data: plot.points.map((point) => point.label),
        axisLabel: { ...text, width: 120, overflow: 'truncate' as const, ...slantOf(plot) },
      },
    }[plot.axis],
    yAxis: formats.map((format, i) => ({
      type: 'value',
      scale: plot.type === 'scatter',
      position: i === 0 ? 'left' : 'right',
      offset: Math.max(i - 1, 0) * axisWidth,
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
    series: drawAll(plot, formats),
  };
}
