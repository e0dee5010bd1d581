// Chart.js in the page's style.
'use strict';

// Draws each point's `low` and `high`, behind the points.
const intervalsPlugin = {
  id: 'intervals',
  beforeDatasetsDraw({ctx, data, scales, chartArea}) {
    ctx.save();
    ctx.beginPath();
    ctx.rect(chartArea.left - 6, chartArea.top, chartArea.width + 12, chartArea.height);
    ctx.clip();
    for (const {data: points, intervalColour} of data.datasets.filter((set) => set.intervalColour)) {
      ctx.beginPath();
      for (const point of points.filter(({low, high}) => low < high)) {
        const x = scales.x.getPixelForValue(point.x);
        const [low, high] = [point.low, point.high].map((y) => scales.y.getPixelForValue(y));
        for (const [x1, y1, x2, y2] of [
          [x, low, x, high],
          [x - 3, low, x + 3, low],
          [x - 3, high, x + 3, high],
        ]) {
          ctx.moveTo(x1, y1);
          ctx.lineTo(x2, y2);
        }
      }
      ctx.strokeStyle = intervalColour;
      ctx.lineWidth = 1.25;
      ctx.stroke();
    }
    ctx.restore();
  },
};

// Writes each point's `label` above it.
const labelsPlugin = {
  id: 'labels',
  afterDatasetsDraw({ctx, data, scales}) {
    ctx.save();
    ctx.font = `11px ${theme.value('sans')}`;
    ctx.fillStyle = theme.value('muted');
    for (const point of data.datasets.flatMap((set) => set.data).filter(({label}) => label)) {
      ctx.fillText(point.label, scales.x.getPixelForValue(point.x) + 6, scales.y.getPixelForValue(point.y) - 7);
    }
    ctx.restore();
  },
};

// `text` spells a tick; the rest goes to Chart.js.
function axis({title, text, ticks, ...rest}) {
  const font = {family: theme.value('sans'), size: 11};
  const color = theme.value('muted');
  return {
    type: 'linear',
    title: {display: Boolean(title), text: title, font, color, padding: 2},
    grid: {color: theme.value('line'), drawBorder: false, drawTicks: false},
    ticks: {font, color, padding: 8, maxTicksLimit: 7, maxRotation: 0, callback: (value) => text(value), ...ticks},
    ...rest,
  };
}

// A point's `tip` is the lines of its tooltip, and a click goes to its `node`.
function drawChart(canvas, datasets, x, y) {
  const pointAt = (chart, [hit]) => (hit ? chart.data.datasets[hit.datasetIndex].data[hit.index] : {});
  const font = {family: theme.value('sans'), size: 12};
  const options = {
    animation: false,
    maintainAspectRatio: false,
    parsing: false,
    layout: {padding: {top: 6, right: 8}},
    interaction: {mode: 'nearest', intersect: true},
    elements: {point: {hitRadius: 5}},
    scales: {x: axis(x), y: axis(y)},
    onHover(event, hits, chart) {
      canvas.style.cursor = isNumber(pointAt(chart, hits).node) ? 'pointer' : '';
    },
    onClick(event, hits, chart) {
      const {node} = pointAt(chart, hits);
      if (isNumber(node)) location.hash = `node=${node}`;
    },
    plugins: {
      legend: {display: false},
      tooltip: {
        displayColors: false,
        backgroundColor: theme.value('text'),
        bodyColor: theme.value('card'),
        bodyFont: font,
        padding: 8,
        filter: (item, place) => place === 0 && Boolean(item.raw.tip),
        callbacks: {title: () => '', label: (item) => present(item.raw.tip())},
      },
    },
  };
  const chart = Chart.getChart(canvas);
  if (!chart)
    return new Chart(canvas, {type: 'scatter', data: {datasets}, options, plugins: [intervalsPlugin, labelsPlugin]});
  chart.data.datasets = datasets;
  chart.options = options;
  chart.update('none');
  return chart;
}

// Chart.js holds on to a chart until it is told.
function dropDetachedCharts() {
  for (const chart of Object.values(Chart.instances)) {
    if (!chart.canvas.isConnected) chart.destroy();
  }
}

function dots(data, colour, more) {
  return {data, clip: false, pointRadius: 3.5, borderColor: colour, backgroundColor: colour, ...more};
}

const chartBox = (label) => el('div.chart', el('canvas', {role: 'img', 'aria-label': label}));
