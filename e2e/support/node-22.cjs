// Node 22 for Windows loads this first under Wine. It adds as much of Node 24's DisposableStack as the engine uses.

class Stack {
  steps = [];

  defer(step) {
    this.steps.unshift(step);
  }

  adopt(value, release) {
    this.defer(() => release(value));
    return value;
  }

  use(value) {
    return this.adopt(value, () => (value?.[Symbol.asyncDispose] ?? value?.[Symbol.dispose])?.call(value));
  }

  move() {
    return Object.assign(new this.constructor(), { steps: this.steps.splice(0) });
  }

  dispose() {
    for (const step of this.steps.splice(0)) step();
  }

  async disposeAsync() {
    for (const step of this.steps.splice(0)) await step();
  }
}

globalThis.DisposableStack = class extends Stack {
  [Symbol.dispose] = this.dispose;
};
globalThis.AsyncDisposableStack = class extends Stack {
  [Symbol.asyncDispose] = this.disposeAsync;
};

// Nothing under Wine uses a proxy.
require('node:http').setGlobalProxyFromEnv = () => () => {};
