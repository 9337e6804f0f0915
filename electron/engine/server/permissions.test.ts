import { once } from 'node:events';
import { copyFileSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { duplexPair } from 'node:stream';
import * as fc from 'fast-check';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { listenOnLoopback } from '../../../e2e/support/http.ts';
import { settlesWithin } from '../base/abort.ts';
import { getRoutePort, listTaskRoutes } from '../network/routes/table.ts';
import { toNetworkTarget } from '../network/routes/terms.ts';
import { PROXY_PORT } from '../sandbox/sandbox.ts';
import { Database } from '../store/database.ts';
import { listPermissions } from './permissions.ts';
import { startEngine } from './testing/permission-engine.ts';
import { Model } from './testing/permission-model.ts';

const TASKS = ['a', 'b'];
/** All lead to two servers on loopback. `site2` is `site` on the other port. */
const ENDPOINTS = {};
/** The answers that the servers keep open, by the number of their request. */
const answers = new Map();
const upstreams = [0, 1].map(() =>
  createServer(({ headers }, response) => {
    answers.set(headers['x-number'], { response, headers });
    response.write('flowing\n');
  }),
);
const base = mkdtempSync(join(tmpdir(), 'guesthouse-permissions-'));
const counts = { allowed: 0, refused: 0, asks: 0, cut: 0, staleCards: 0 };
let requests = 0;

beforeAll(async () => {
  const [port, other] = await Promise.all(upstreams.map(listenOnLoopback));
  for (const name of ['site', 'npm', 'pip']) ENDPOINTS[name] = { host: `${name}.localhost`, port };
  ENDPOINTS.site2 = { host: 'site.localhost', port: other };
  // The host's own registries are then not asked for, and not used.
  for (const name of ['npm_config_registry', 'PIP_INDEX_URL']) vi.stubEnv(name, 'http://localhost/');
  const db = new Database(join(base, 'blank.db'));
  for (const id of TASKS) {
    db.run('INSERT INTO projects VALUES (?, ?)', `p${id}`, `["/${id}"]`);
    db.run(
      "INSERT INTO tasks (id, project, mode, isolation, created_at) VALUES (?, ?, 'sandbox', 'vm', 0)",
      id,
      `p${id}`,
    );
  }
  db.close();
});
afterAll(() => {
  for (const server of upstreams) server.close().closeAllConnections();
  rmSync(base, { recursive: true });
  vi.unstubAllEnvs();
});

const spelled = (name) => `${ENDPOINTS[name].host}:${ENDPOINTS[name].port}`;

/** Patterns, each with what it reaches as a restriction and as an allow rule. */
const PATTERNS = {
  site: () => ['host', spelled('site'), ['site']],
  anyPort: () => ['host', 'site.localhost', ['site', 'site2']],
  npm: () => ['host', spelled('npm'), ['npm']],
  route: () => ['tool', 'route:api', ['route']],
  server: () => ['tool', 'mcp__s__*', ['server']],
  everyTool: () => ['tool', '*', ['route', 'server'], []],
  everyRoute: () => ['tool', 'route:*', ['route'], []],
  someRoutes: () => ['tool', 'route:a*', ['route'], []],
  everyServer: () => ['tool', 'mcp__*', ['server'], []],
  someServers: () => ['tool', 'mcp__s*', ['server'], []],
};

class Run {
  model = new Model();
  home = mkdtempSync(join(base, 'run-'));
  flows = [];
  cards = [];

  async startEngine() {
    const sources = this.model.sources.map((name) => `http://${spelled(name)}`);
    this.engine = await startEngine(this.home, TASKS, sources);
  }

  async start() {
    copyFileSync(join(base, 'blank.db'), join(this.home, 'guesthouse.db'));
    await this.startEngine();
    // This lets names lead to loopback, and allows none of them.
    this.engine.gate.addRule(
      { effect: 'allow', kind: 'host', pattern: '127.0.0.1', scope: 'everywhere', origin: '' },
      'cli',
    );
    await this.enterAddress({ readOnly: true });
    await this.addServer({ task: null, address: 'one' });
  }

  /** One request from the guest. An allowed one stays open. */
  async connect(task, target) {
    const { db, gate, tasks } = this.engine;
    const [route] = target === 'route' ? listTaskRoutes(db, task) : [];
    const [client, guest] = duplexPair();
    guest.once('close', () => client.destroy());
    tasks.get(task).listeners.get(route ? getRoutePort(route) : PROXY_PORT)(guest, 1);
    const path = route ? new URL(route.address).pathname : `http://${spelled(target)}/`;
    const number = String(++requests);
    const asking = request({ path, headers: { 'x-number': number }, createConnection: () => client }).end();
    const [response] = await once(
      asking.on('error', () => {}),
      'response',
    );
    response.on('error', () => {});
    if (response.statusCode === 200) {
      const closed = new Promise((resolve) => answers.get(number).response.once('close', resolve));
      this.flows.push({ task, target, number, closed, route: this.model.route });
      if (route) expect(JSON.stringify(answers.get(number).headers)).toContain(this.model.route.secret);
      return { outcome: 'allowed' };
    }
    expect([response.statusCode, answers.has(number)]).toEqual([403, false]);
    if (!String(await response.toArray()).includes('not decided')) return { outcome: 'refused' };
    const isAbout = ({ subject }) =>
      route
        ? subject.route
        : !subject.route && (subject.together ?? [`${subject.host}:${subject.port}`]).includes(spelled(target));
    return {
      outcome: 'asks',
      card: gate.actions
        .listOpen(task)
        .filter(({ kind }) => kind === 'network')
        .find(isAbout),
    };
  }

  call(task) {
    const { gate, servers } = this.engine;
    const [{ revision, where }] = servers.registry.listEnabled(task);
    const server = { name: 's', tool: 'do', remote: true, where };
    const subject = { class: 'server', tool: 'mcp__s__do', server, revision, digest: '' };
    const common = { task, agent: 'main', agentName: 'main', message: null, preview: null, arguments: {} };
    const card = gate.propose({ ...common, kind: 'tool', tool: subject.tool, subject });
    return { outcome: { approved: 'allowed', denied: 'refused', pending: 'asks' }[card.state], card };
  }

  async use({ task, target, answer }) {
    if (!this.model.has(task, target)) return;
    const { outcome, card } = target === 'server' ? this.call(task) : await this.connect(task, target);
    expect(outcome, `${task} uses ${target}`).toBe(this.model.expected(task, target));
    counts[outcome]++;
    if (outcome !== 'asks' || this.cards.some(({ id }) => id === card.id)) return;
    const on = this.model.sources.includes(target) ? this.model.sources : [target];
    this.cards.push({ ...card, on, terms: this.termsOf(task, target) });
    if (answer !== 'wait') this.decide({ which: this.cards.length - 1, answer });
  }

  termsOf(task, target) {
    if (target === 'server') return this.model.servers[task] ?? this.model.servers.all;
    return target === 'route' ? this.model.route : null;
  }

  decide({ which, answer }) {
    const { model, engine } = this;
    if (this.cards.length === 0) return;
    const [{ id, task, fingerprint, on, terms }] = this.cards.splice(which % this.cards.length, 1);
    const { state, offers } = engine.gate.actions.get(id);
    const always = answer === 'always' && offers.length > 0 ? 'project' : undefined;
    const decide = () =>
      engine.gate.decide({ id, fingerprint, decision: answer === 'reject' ? 'reject' : 'approve', always }, 'cli');
    if (terms !== this.termsOf(task, on[0])) {
      counts.staleCards++;
      return expect(decide, 'a card for the old terms').toThrow('already');
    }
    if (state !== 'pending') return;
    const { rules } = decide();
    model.clicks = model.clicks.filter((click) => click.task !== task || !click.on.some((each) => on.includes(each)));
    // An equal rule is not made twice.
    for (const [at, rule] of rules.entries())
      if (!model.rules.some((known) => known.id === rule.id))
        model.rules.push({ id: rule.id, effect: 'allow', on: [on[at]], only: task });
    if (!always && on[0] !== 'server')
      model.clicks.push({ card: id, task, on, effect: answer === 'reject' ? 'deny' : 'allow', time: ++model.time });
  }

  addRule({ effect, about, task }) {
    const [kind, pattern, restricts, allows = restricts] = PATTERNS[about]();
    const place = task ? { scope: 'project', task } : { scope: 'everywhere' };
    const { id } = this.engine.gate.addRule({ effect, kind, pattern, origin: '', ...place }, 'cli');
    if (this.model.rules.some((rule) => rule.id === id)) return;
    this.model.rules.push({
      id,
      about,
      effect,
      on: effect === 'allow' ? allows : restricts,
      only: task,
      time: ++this.model.time,
    });
  }

  listed() {
    const cardOf = (id) => this.engine.gate.grants.list().find((grant) => grant.id === id)?.action;
    return listPermissions(this.engine)
      .filter(
        ({ permission: { source, target, id } }) =>
          source !== 'setting' && target !== '127.0.0.1' && !id.startsWith('a_'),
      )
      .map((entry) => ({ ...entry, key: cardOf(entry.permission.id) ?? entry.permission.id }));
  }

  revoke({ which }) {
    const listed = this.listed();
    if (listed.length === 0) return;
    const { key, permission, revoke } = listed[which % listed.length];
    revoke({ client: 'cli' });
    if (permission.source === 'mode') this.model.modes[permission.task] = 'sandbox';
    this.model.forget(({ id, card }) => key === (id ?? card));
  }

  setMode({ task, mode }) {
    this.engine.tasks.configure({ task, mode });
    this.model.modes[task] = mode;
  }

  /** Adds the route, or enters its address again with nothing but a new secret. */
  async enterAddress({ readOnly }) {
    const old = this.model.route;
    const secret = `secret-${++requests}-of-the-route`;
    const fresh = { path: '/v1', header: null, only: null, readOnly };
    const { path, only } = old ?? fresh;
    const upstream = `http://127.0.0.1:${ENDPOINTS.site.port}${path}`;
    await this.engine.routes.add(
      { upstream, secret, task: only ?? undefined, ...(!old && { name: 'api', readOnly }) },
      'cli',
    );
    this.model.route = { ...(old ?? fresh), secret };
    this.model.forget(({ card, on, effect }) => card && effect === 'allow' && on[0] === 'route');
  }

  async editRoute({ change }) {
    const old = this.model.route;
    if (!old) return;
    const now = { ...old, ...change };
    const { path, header, only, readOnly } = now;
    const auth = header ? { kind: 'header', header } : { kind: 'bearer' };
    const upstream = `http://127.0.0.1:${ENDPOINTS.site.port}${path}`;
    await this.engine.routes.edit({ route: 'api', upstream, auth, readOnly, task: only }, 'cli');
    if (Object.keys(change).every((key) => now[key] === old[key])) return;
    this.model.route = now;
    const isNarrower = change.readOnly === true || (old.only === null && change.only);
    this.model.forget(
      ({ effect, on, card, task }) =>
        effect === 'allow' && on[0] === 'route' && (!isNarrower || (card && !this.model.has(task, 'route'))),
    );
  }

  async removeRoute() {
    if (!this.model.route) return;
    await this.engine.routes.remove('api', 'cli');
    this.model.route = null;
    this.model.forget(({ effect, on, card }) => on[0] === 'route' && (card || effect === 'allow'));
  }

  forgetServerRules(task) {
    this.model.forget(
      ({ effect, on, only, about }) =>
        effect === 'allow' && (on[0] === 'server' || about === 'someServers') && (!task || !only || only === task),
    );
  }

  async addServer({ task, address }) {
    const { servers } = this.model;
    const stored = { definition: { type: 'http', url: `https://${address}.test`, headers: {} }, filled: [] };
    await this.engine.servers.registry.save([{ name: 's', enabled: true, stored }], task ?? undefined, true, 'cli');
    if (servers[task ?? 'all']?.address === address) return;
    if (Object.keys(servers).length > 0) this.forgetServerRules(task);
    servers[task ?? 'all'] = { address };
    // A call for a server that was hidden stays withdrawn when that one comes back.
    this.cards = this.cards.map((card) =>
      card.terms === this.termsOf(card.task, card.on[0]) ? card : { ...card, terms: {} },
    );
  }

  async removeServer({ task }) {
    const { registry } = this.engine.servers;
    const server = registry.all().find(({ project }) => project === (task && `p${task}`));
    if (!server) return;
    await registry.remove(server.id, 'cli');
    delete this.model.servers[task ?? 'all'];
    this.forgetServerRules(task);
  }

  trashAndRestore({ task }) {
    this.engine.gate.revokeTaskPermissions(task, 'The task was removed.');
    this.model.forget((each) => each.card && each.task === task && each.effect === 'allow');
  }

  async restart({ grow }) {
    await this.engine.stop();
    this.flows = [];
    if (grow) this.model.sources = ['npm', 'pip'];
    await this.startEngine();
  }

  async check() {
    const { model, engine } = this;
    await Promise.all(engine.tasks.all().map(({ egress }) => egress.updateRoutes()));
    for (const task of TASKS) {
      const [route] = listTaskRoutes(engine.db, task);
      expect(route && [route.readOnly, route.auth.header ?? null]).toEqual(
        model.has(task, 'route') ? [model.route.readOnly, model.route.header] : undefined,
      );
      for (const [name, target] of [
        ...Object.entries(ENDPOINTS),
        ...(route ? [['route', toNetworkTarget(route)]] : []),
      ]) {
        const { state } = engine.tasks.get(task).egress.permissions.describeAccess(target);
        expect(state === 'waiting' ? 'asks' : state, `${task} and ${name}`).toBe(model.expected(task, name));
      }
      // A call that rests on a rule has not begun, and must not once that rule is gone.
      for (const { state, verdict } of engine.gate.actions.listOpen(task))
        if (state === 'approved' && verdict.effect === 'allow') expect(model.expected(task, 'server')).toBe('allowed');
    }
    const stale = this.cards.filter(({ task, on, terms }) => terms !== this.termsOf(task, on[0]));
    expect(
      stale.filter(({ id }) => engine.gate.actions.get(id).state === 'pending'),
      'cards for old terms',
    ).toEqual([]);
    const modes = TASKS.filter((task) => model.modes[task] === 'auto').map((task) => `mode:${task}`);
    expect(
      this.listed()
        .map(({ key }) => key)
        .sort(),
    ).toEqual([...[...model.rules, ...model.clicks].map(({ id, card }) => id ?? card), ...modes].sort());
    const stays = ({ task, target, route }) =>
      model.expected(task, target) === 'allowed' && (target !== 'route' || route === model.route);
    for (const flow of this.flows) {
      if (stays(flow)) expect(answers.get(flow.number).response.destroyed).toBe(false);
      else
        expect(await settlesWithin(flow.closed, 10_000), `${flow.task}'s connection to ${flow.target} ends`).toBe(true);
    }
    counts.cut += this.flows.filter((flow) => !stays(flow)).length;
    this.flows = this.flows.filter(stays);
  }
}

const one = fc.constantFrom;
const [task, scope, which] = [one('a', 'a', 'b'), one(null, 'a', 'b'), fc.nat(20)];
const step = (weight, name, fields = {}) => ({ weight, arbitrary: fc.record({ name: fc.constant(name), ...fields }) });
const answer = one('approve', 'approve', 'always', 'always', 'reject', 'wait');
const editRoute = step(4, 'editRoute', {
  change: fc.oneof(
    fc.record({ readOnly: fc.boolean() }),
    fc.record({ path: one('/v1', '/admin') }),
    fc.record({ header: one(null, 'X-Key') }),
    { weight: 2, arbitrary: fc.record({ only: scope }) },
  ),
});
const enterAddress = step(1, 'enterAddress', { readOnly: fc.boolean() });
const decide = step(1, 'decide', { which, answer: one('approve', 'always', 'reject') });
const ANY_STEP = fc.oneof(
  step(14, 'use', { task, answer, target: one('site', 'site2', 'npm', 'pip', 'route', 'route', 'server', 'server') }),
  step(3, 'addRule', {
    effect: one('allow', 'allow', 'ask', 'deny'),
    about: one(...Object.keys(PATTERNS)),
    task: scope,
  }),
  step(5, 'revoke', { which }),
  step(1, 'setMode', { task, mode: one('auto', 'sandbox') }),
  step(1, 'removeRoute'),
  step(1, 'addServer', { task: scope, address: one('one', 'two') }),
  step(1, 'removeServer', { task: scope }),
  step(1, 'trashAndRestore', { task }),
  step(2, 'restart', { grow: fc.boolean() }),
  ...[editRoute, enterAddress, decide],
);
/** Among all the other steps, an edit seldom meets a route that is approved. */
const ROUTE_STEP = fc.oneof(
  step(5, 'use', { task, answer, target: one('route') }),
  step(1, 'revoke', { which }),
  ...[editRoute, enterAddress, decide],
);

test('a permission is listed while it holds, ends when it is revoked, and never passes to wider rights', async () => {
  const runs = Number(process.env.GUESTHOUSE_TEST_RUNS ?? 15);
  for (const [kinds, numRuns] of [
    [ANY_STEP, runs],
    [ROUTE_STEP, Math.ceil(runs / 3)],
  ]) {
    const property = fc.asyncProperty(fc.array(kinds, { minLength: 40, maxLength: 60 }), async (steps) => {
      const run = new Run();
      try {
        await run.start();
        for (const { name, ...fields } of steps) {
          await run[name](fields);
          await run.check();
        }
      } finally {
        await run.engine.stop();
      }
    });
    // A connection that fails to end costs seconds, which shrinking would pay hundreds of times.
    await fc.assert(property, { seed: 14, numRuns, endOnFailure: true });
  }
  // The steps do reach each kind of outcome.
  expect(Object.entries(counts).filter(([, count]) => count < 3)).toEqual([]);
}, 300_000);
