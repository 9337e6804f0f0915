// The soak's verdicts. Each takes plain facts, and gives what is wrong as sentences.

const MB = 1024 * 1024;

/** What may follow each decision. A crash may leave an outcome unknown, but may not take a decision back. */
const AFTER = { approve: ['done', 'unknown'], reject: ['rejected'] };

const linesOf = (text = '') => text.split('\n').filter(Boolean);
const times = (list, value) => list.filter((each) => each === value).length;

/** `cards` were shown to the user, and carry the decision once the engine has confirmed it. */
export function lostApprovals({ cards, actions, changes, kept }) {
  const problems = cards.flatMap(({ id, kind, fingerprint, decision }) => {
    const action = actions.find((each) => each.id === id);
    if (action?.fingerprint !== fingerprint) return `The card ${id} is gone, or is another one.`;
    if (kind === 'apply')
      return decision && action.state !== 'done' ? `The apply ${id} was confirmed, and is ${action.state}.` : [];
    // Without a confirmation the decision was cut off, and the card was offered again.
    const allowed = decision ? AFTER[decision] : Object.values(AFTER).flat();
    return allowed.includes(action.state) ? [] : `The card ${id} (${decision}) is ${action.state}: ${action.output}`;
  });
  const isOffered = actions.some(({ kind, state }) => kind === 'apply' && state === 'pending');
  if (!isOffered && changes.some(({ name }) => name in kept.files))
    problems.push('Changes wait, and no card offers them.');
  return problems;
}

/** `kept` is the work that was reported as done, `own` the user's file, and `host` the real folder. */
export function lostChanges({ kept, own, host, changes, actions }) {
  const waiting = new Map(changes.map((change) => [change.name, change]));
  const latest = (name) => waiting.get(name)?.content ?? host[name];
  return [
    ...Object.entries(kept.files)
      .filter(([name, content]) => latest(name) !== content)
      .map(([name]) => `${name} was made, and is now ${JSON.stringify(latest(name))}.`),
    ...kept.lines.filter((line) => !linesOf(latest('log')).includes(line)).map((line) => `The log lost ${line}.`),
    ...changes
      .filter(({ kind, conflict, name }) => conflict || kind === 'deleted' || name === own.name)
      .map(({ kind, name, conflict }) => `Nobody asked for this change: ${kind} ${name}, conflict ${conflict}.`),
    ...(host[own.name] === own.content ? [] : ["The user's own edit was overwritten."]),
    ...actions
      .filter(({ tool, state, round }) => tool === 'bash' && state === 'done' && round === own.content)
      .filter(({ output }) => !output.startsWith(own.content))
      .map(({ id }) => `The command ${id} did not see the user's edit.`),
  ];
}

/** `calls` reached a server outside the sandbox, where no crash can erase them. `starts` are from the audit log. */
export function wrongRuns({ actions, calls, starts, host }) {
  const RUNS = { done: [1], unknown: [0, 1] };
  const log = linesOf(host.log);
  return [
    ...actions
      .filter(({ tool, state, token }) => tool === 'bash' && !(RUNS[state] ?? [0]).includes(times(calls, token)))
      .map(({ token, state }) => `The command ${token} is ${state}, and ran ${times(calls, token)} times.`),
    ...starts.filter((id, index) => starts.indexOf(id) < index).map((id) => `The action ${id} was started again.`),
    ...log.filter((line, index) => log.indexOf(line) < index).map((line) => `The log has ${line} twice.`),
  ];
}

/** `processes` work in the soak's folders. `tasks` are those that may have a machine. */
export function strayProcesses({ processes, tasks }) {
  const machines = processes.filter(({ isQemu }) => isQemu).map(({ task }) => task);
  return processes
    .filter(({ task, isQemu }) => !tasks.includes(task) || (isQemu && times(machines, task) > 1))
    .map(({ pid, name, cwd }) => `Process ${pid} (${name}) is left in ${cwd}.`);
}

const IN_DATA_FOLDER =
  /^(guesthouse\.(db(-wal|-shm)?|stamp)|reserve|backups\/[\w.-]+-routine\.db|engine\.(lock(-journal)?|log|json)|machines\.log|run\/engine\.sock|blobs\/[0-9a-f]{64}|images\/[0-9a-f]{32}\/[\w.]+)$/;
const OF_A_MACHINE = /^tasks\/(\w+)\/(disk\.qcow2|layer-\w+\.qcow2|image|state|state\.json)$/;

/** By paths within the data folder, the temporary folder and a connected folder. */
export function strayFiles({ data = [], temporary = [], folder = [], tasks = [] }) {
  const isOfTask = (path) => tasks.includes(OF_A_MACHINE.exec(path)?.[1]);
  return [
    ...data.filter(
      (path) => !isOfTask(path) && !(IN_DATA_FOLDER.test(path) && (tasks.length > 0 || !/^blobs/.test(path))),
    ),
    ...temporary,
    ...folder.filter((path) => !/^(log|user\.txt|out\/r\d+-\d[a-z]?\.\w+)$/.test(path)),
  ].map((path) => `The file ${path} is left.`);
}

export const FEWEST_SAMPLES = 12;
/** From the middle third of an engine's life to the last. A machine that is asleep or awake accounts for this much. */
const MOST_GROWTH = { retained: 1.5 * MB, resident: 40 * MB, descriptors: 12 };

/** The first third warms the engine up. Each later one counts by its lowest sample, which work in flight does not raise. */
export function growthOf(samples) {
  const third = Math.floor(samples.length / 3);
  const lowest = (part, name) => Math.min(...part.map((sample) => sample[name]));
  const [middle, last] = [samples.slice(-2 * third, -third), samples.slice(-third)];
  return Object.keys(MOST_GROWTH).map((name) => ({ name, from: lowest(middle, name), to: lowest(last, name) }));
}

export function leaks(samples) {
  return growthOf(samples)
    .filter(({ name, from, to }) => to - from > MOST_GROWTH[name])
    .map(({ name, from, to }) => `The engine's ${name} grew from ${from} to ${to}.`);
}
