// A flame graph of two profiles. A frame is as wide as its parts in A and B together, so that what
// has gone shows too. add_change() in flame.c colours the still picture in the same way.

class ByChange {
  constructor(tree) {
    const total = column => column.reduce((sum, value) => sum + value, 0);
    this.wholes = [total(tree.columns.a), total(tree.columns.b)];
    this.asShares = false;
  }

  sides({ sums: { a, b } }) {
    return this.asShares ? [a / (this.wholes[0] || 1), b / (this.wholes[1] || 1)] : [a, b];
  }

  // From -1 for what has gone to 1 for what is new.
  shade(change) {
    const depth = Math.sqrt(Math.abs(change)), [near, far] = [225 + 30 * depth, 225 - 115 * depth].map(Math.round);
    return change > 0 ? `rgb(${near} ${far} ${far})` : `rgb(${far} ${Math.round(225 - 55 * depth)} ${near})`;
  }

  // What few samples could show by chance stays pale.
  color(frame) {
    const [a, b] = this.sides(frame), change = (b - a) / (a + b);
    return this.shade(change * Math.min(change ** 2 * frame.sums.samples / 9, 1));
  }

  legend() {
    return [['gone in B', -1], ['less', -0.2], ['the same, or too few samples', 0], ['more', 0.2], ['new in B', 1]]
      .map(([label, change]) => [label, this.shade(change)]);
  }

  describe(frame) {
    const [a, b] = this.sides(frame);
    const change = a === 0 ? 'new' : b === 0 ? 'gone' : `${b > a ? '+' : ''}${(100 * (b - a) / a).toFixed(1)}%`;
    return `${percent(frame.sums.a, this.wholes[0])} of A · ${percent(frame.sums.b, this.wholes[1])} of B · ${change}`;
  }

  control(graph) {
    const box = html('input', { type: 'checkbox', name: 'shares' });
    box.onchange = () => {
      this.asShares = box.checked;
      graph.update();
    };
    return html('label', { title: 'Compare shares of each profile, for sides that did different amounts of work' },
      box, 'Shares');
  }
}
