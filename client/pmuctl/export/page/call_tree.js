// The stacks of a profile, and the ways to arrange them as frames. Nothing here draws.

// Null if the run has no samples.
function readStacks() {
  const element = document.getElementById('stacks');
  if (!element)
    return null;

  const data = JSON.parse(element.textContent);
  const functions = data.functions.map(([name, object, kind]) =>
    ({ name: printable(name), object: printable(object), kind }));
  const callerOf = data.caller_distance.map((distance, node) => node - distance);
  return {
    heading: printable(data.heading),
    notes: (data.notes ?? []).map(printable),
    slices: data.slices,
    tree: new CallTree(functions, data.function_of, callerOf, data.columns),
  };
}

function mapColumns(columns, convert) {
  const converted = {};
  for (const name in columns)
    converted[name] = convert(columns[name]);
  return converted;
}

// A node is a number. The root is 0, and a caller's is below its callees'. A column has a sum for
// each node, over the stacks that end there. `weight` sets the widths; other columns are carried along.
class CallTree {
  constructor(functions, functionOf, callerOf, columns) {
    Object.assign(this, { functions, functionOf, callerOf, columns, size: functionOf.length });
  }

  // A column's sums over the stacks that end at each node or pass through it.
  totals(column) {
    const totals = Float64Array.from(column);
    for (let node = this.size - 1; node > 0; node--)
      totals[this.callerOf[node]] += totals[node];
    return totals;
  }

  // The same nodes with only what these slices have. Their `stacks` are node, samples, weight, node…
  during(slices) {
    const columns = mapColumns(this.columns, () => new Float64Array(this.size));
    for (const { stacks } of slices) {
      for (let i = 0; i < stacks.length; i += 3) {
        columns.samples[stacks[i]] += stacks[i + 1];
        columns.weight[stacks[i]] += stacks[i + 2];
      }
    }
    // A stack ends in one state, which has all its weight.
    for (const state of ['blocked', 'preempted'].filter(each => each in columns))
      columns[state] = columns.weight.map((weight, node) => this.columns[state][node] > 0 ? weight : 0);
    return new CallTree(this.functions, this.functionOf, this.callerOf, columns);
  }

  // By node, whether the stack down to it has a function for which `found` is true.
  stacksWith(found) {
    const has = new Uint8Array(this.size);
    for (let node = 1; node < this.size; node++)
      has[node] = has[this.callerOf[node]] || found[this.functionOf[node]];
    return has;
  }

  weightWith(found) {
    return this.stacksWith(found).reduce((sum, has, node) => sum + has * this.columns.weight[node], 0);
  }

  // A call to a function that is already on the stack goes back to it: a b c b d becomes a b d.
  withoutRecursion() {
    const functionOf = [0], callerOf = [0], callees = new Map(), moved = new Int32Array(this.size);
    // Such as [unknown] stand for many functions.
    const isOne = this.functions.map(({ name }) => !name.startsWith('['));

    for (let node = 1; node < this.size; node++) {
      const index = this.functionOf[node], caller = moved[this.callerOf[node]];
      const key = caller * this.functions.length + index;
      let target = isOne[index] ? caller : 0;
      while (target > 0 && functionOf[target] !== index)
        target = callerOf[target];
      if (target === 0 && !callees.has(key)) {
        callees.set(key, functionOf.push(index) - 1);
        callerOf.push(caller);
      }
      moved[node] = target || callees.get(key);
    }
    return new CallTree(this.functions, functionOf, callerOf, mapColumns(this.columns, column => {
      const sums = new Float64Array(functionOf.length);
      column.forEach((value, node) => sums[moved[node]] += value);
      return sums;
    }));
  }
}

// Makes frames as they are asked for: all of an inverted tree's could be many times its nodes.
// A frame has its `function`, `parent`, `depth`, and `sums` by column. It stands for the tree's
// `nodes`, and for each of them takes the values of `columns` at the same place in `owners`.
class Arrangement {
  constructor(tree, columns, owners) {
    this.tree = tree;
    this.columns = columns;
    this.root = this.sum({ function: tree.functions[0], index: 0, depth: 0, nodes: [0], owners });
  }

  sum(frame) {
    frame.sums = mapColumns(this.columns, column => {
      let sum = 0;
      for (const owner of frame.owners)
        sum += column[owner];
      return sum;
    });
    return frame;
  }

  // The widest first.
  children(parent) {
    if (parent.children)
      return parent.children;

    const frames = new Map(), depth = parent.depth + 1;
    this.visitNext(parent, (node, owner) => {
      const index = this.tree.functionOf[node], frame = frames.get(index);
      if (frame) {
        frame.nodes.push(node);
        frame.owners.push(owner);
      } else {
        frames.set(index, { function: this.tree.functions[index], index, parent, depth, nodes: [node], owners: [owner] });
      }
    });
    parent.children = [...frames.values()].map(frame => this.sum(frame))
      .filter(frame => frame.sums.weight > 0).sort((a, b) => b.sums.weight - a.sums.weight);
    return parent.children;
  }
}

class CallersFirst extends Arrangement {
  constructor(tree) {
    super(tree, mapColumns(tree.columns, column => tree.totals(column)), [0]);
    this.firstCallee = new Int32Array(tree.size);
    this.nextCallee = new Int32Array(tree.size);
    for (let node = tree.size - 1; node > 0; node--) {
      this.nextCallee[node] = this.firstCallee[tree.callerOf[node]];
      this.firstCallee[tree.callerOf[node]] = node;
    }
  }

  visitNext({ nodes: [caller] }, visit) {
    for (let node = this.firstCallee[caller]; node > 0; node = this.nextCallee[node])
      visit(node, node);
  }

  // The function in which the most weight ends, in or below these frames.
  heaviestLeaf(frames) {
    const { size, functions, functionOf, callerOf, columns } = this.tree;
    const isBelow = new Uint8Array(size), weights = new Float64Array(functions.length);
    for (const frame of frames)
      isBelow[frame.nodes[0]] = 1;
    for (let node = 1; node < size; node++) {
      isBelow[node] |= isBelow[callerOf[node]];
      weights[functionOf[node]] += isBelow[node] * columns.weight[node];
    }
    const index = weights.reduce((best, weight, each) => weight > weights[best] ? each : best, 0);
    return { name: functions[index].name, weight: weights[index] };
  }

  // Gives a function: how much of a frame's weight has a found function in it or below it.
  finder(found) {
    const { size, functionOf, callerOf } = this.tree, weights = new Float64Array(size);
    for (let node = size - 1; node > 0; node--) {
      if (found[functionOf[node]])
        weights[node] = this.columns.weight[node];
      weights[callerOf[node]] += weights[node];
    }
    return frame => weights[frame.nodes[0]];
  }
}

// An owner is the node at which a stack ends, and its place in `nodes` climbs towards the root.
class CalleesFirst extends Arrangement {
  constructor(tree) {
    super(tree, tree.columns, tree.functionOf.map((_, node) => node).filter(node => tree.columns.weight[node] > 0));
  }

  visitNext({ nodes, owners, depth }, visit) {
    for (let i = 0; i < owners.length; i++) {
      const node = depth === 0 ? owners[i] : this.tree.callerOf[nodes[i]];
      if (node > 0)
        visit(node, owners[i]);
    }
  }

  finder(found) {
    const has = this.tree.stacksWith(found);
    return ({ nodes, owners }) => owners.reduce((sum, owner, i) => sum + has[nodes[i]] * this.columns.weight[owner], 0);
  }
}
