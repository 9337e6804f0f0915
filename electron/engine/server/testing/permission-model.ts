/** What should hold, written without a look at the engine. */
export class Model {
  modes = { a: 'sandbox', b: 'sandbox' };
  sources = ['npm'];
  /** `on` lists the targets that a rule reaches, and `only` its task. */
  rules = [];
  clicks = [];
  route = null;
  /** By task, or by `all`: the address of the remote server `s`. */
  servers = {};
  time = 0;

  has(task, target) {
    if (target === 'route') return this.route !== null && [null, task].includes(this.route.only);
    return target !== 'server' || Boolean(this.servers[task] ?? this.servers.all);
  }

  expected(task, target) {
    const rules = this.rules.filter(({ on, only }) => on.includes(target) && [null, task].includes(only));
    const having = (effect) => rules.filter((rule) => rule.effect === effect);
    const click = this.clicks.find((each) => each.task === task && each.on.includes(target));
    if (having('deny').length > 0) return 'refused';
    if (having('ask').length === 0 && having('allow').length > 0) return 'allowed';
    if (click?.effect === 'deny') return 'refused';
    if (having('ask').some(({ time }) => !click || time > click.time)) return 'asks';
    return click || (this.modes[task] === 'auto' && this.sources.includes(target)) ? 'allowed' : 'asks';
  }

  forget(which) {
    this.rules = this.rules.filter((rule) => !which(rule));
    this.clicks = this.clicks.filter((click) => !which(click));
  }
}
