// These are the soak test's checks. Each takes plain facts about a run, and returns the problems as sentences.

const MB = 1024 * 1024;

/**
 * These are the states that an action may have after each decision. A crash may leave an outcome unknown, but may not
 * take a decision back.
 */
const STATES_AFTER_DECISION = { approve: ['done', 'unknown'], reject: ['rejected'] };

const splitLines = (text = '') => text.split('\n').filter(Boolean);
const countOccurrences = (list, value) => list.filter((each) => each === value).length;

/** `cards` are the approvals that the user was shown. A card has a `decision` once the engine has confirmed it. */
export function findLostApprovals({ cards, actions, changes, kept }) {
  const problems = cards.flatMap(({ id, kind, fingerprint, decision }) => {
    const action = actions.find((each) => each.id === id);
    if (action?.fingerprint !== fingerprint) return `The card ${id} is gone, or is another one.`;
    if (kind === 'apply')
      return decision && action.state !== 'done' ? `The apply ${id} was confirmed, and is ${action.state}.` : [];
    // If the engine never confirmed a decision, a kill interrupted it and the card was offered again.
    const allowed = decision ? STATES_AFTER_DECISION[decision] : Object.values(STATES_AFTER_DECISION).flat();
    return allowed.includes(action.state) ? [] : `The card ${id} (${decision}) is ${action.state}: ${action.output}`;
  });
  const isOffered = actions.some(({ kind, state }) => kind === 'apply' && state === 'pending');
  if (!isOffered && changes.some(({ name }) => name in kept.files))
    problems.push('Changes wait, and no card offers them.');
  return problems;
}

/**
 * `kept` is the work that was reported as done, `own` is the file that the user edits, and `host` holds the real
 * folder's files.
 */
export function findLostChanges({ kept, own, host, changes, actions }) {
  const waiting = new Map(changes.map((change) => [change.name, change]));
  const latest = (name) => waiting.get(name)?.content ?? host[name];
  return [
    ...Object.entries(kept.files)
      .filter(([name, content]) => latest(name) !== content)
      .map(([name]) => `${name} was made, and is now ${JSON.stringify(latest(name))}.`),
    ...kept.lines.filter((line) => !splitLines(latest('log')).includes(line)).map((line) => `The log lost ${line}.`),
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

/**
 * Finds commands that ran too often or too seldom. `calls` were counted by a server outside the sandbox, where no crash
 * can erase them. `starts` come from the audit log.
 */
export function findWrongRunCounts({ actions, calls, starts, host }) {
  const RUNS = { done: [1], unknown: [0, 1] };
  const log = splitLines(host.log);
  return [
    ...actions
      .filter(
        ({ tool, state, token }) => tool === 'bash' && !(RUNS[state] ?? [0]).includes(countOccurrences(calls, token)),
      )
      .map(({ token, state }) => `The command ${token} is ${state}, and ran ${countOccurrences(calls, token)} times.`),
    ...starts.filter((id, index) => starts.indexOf(id) < index).map((id) => `The action ${id} was started again.`),
    ...log.filter((line, index) => log.indexOf(line) < index).map((line) => `The log has ${line} twice.`),
  ];
}

/** `processes` are those that run in the soak test's folders. Only the tasks in `tasks` may have a VM. */
export function findStrayProcesses({ processes, tasks }) {
  const machines = processes.filter(({ isQemu }) => isQemu).map(({ task }) => task);
  return processes
    .filter(({ task, isQemu }) => !tasks.includes(task) || (isQemu && countOccurrences(machines, task) > 1))
    .map(({ pid, name, cwd }) => `Process ${pid} (${name}) is left in ${cwd}.`);
}

const EXPECTED_DATA_FILE =
  /^(guesthouse\.(db(-wal|-shm)?|stamp)|reserve|backups\/[\w.-]+-routine\.db|engine\.(lock(-journal)?|log|json)|machines\.log|run\/engine\.sock|blobs\/[0-9a-f]{64}|images\/[0-9a-f]{32}\/[\w.]+)$/;
const MACHINE_FILE = /^tasks\/(\w+)\/(disk\.qcow2|layer-\w+\.qcow2|image|folder-image\.json|state|state\.json)$/;

/**
 * Finds files that should have been deleted. The paths are relative to the data folder, the temporary folder and a
 * connected folder. `images` are the files of the tasks' folder images.
 */
export function findStrayFiles({ data = [], temporary = [], folder = [], tasks = [], images = [] }) {
  const isOfTask = (path) => tasks.includes(MACHINE_FILE.exec(path)?.[1]) || images.includes(path);
  return [
    ...data.filter(
      (path) => !isOfTask(path) && !(EXPECTED_DATA_FILE.test(path) && (tasks.length > 0 || !/^blobs/.test(path))),
    ),
    ...temporary,
    ...folder.filter((path) => !/^(log|user\.txt|out\/r\d+-\d[a-z]?\.\w+)$/.test(path)),
  ].map((path) => `The file ${path} is left.`);
}

export const MIN_SAMPLES = 12;
/**
 * These limits apply between the middle and the last third of an engine's run. They allow for the difference between a
 * suspended and a running VM.
 */
const MAX_GROWTH = { retained: 1.5 * MB, resident: 40 * MB, descriptors: 12 };

/**
 * The first third of the samples is warm-up. Each later third is measured by its lowest sample, which work in progress
 * does not raise.
 */
export function measureGrowth(samples) {
  const third = Math.floor(samples.length / 3);
  const lowest = (part, name) => Math.min(...part.map((sample) => sample[name]));
  const [middle, last] = [samples.slice(-2 * third, -third), samples.slice(-third)];
  return Object.keys(MAX_GROWTH).map((name) => ({ name, from: lowest(middle, name), to: lowest(last, name) }));
}

export function findLeaks(samples) {
  return measureGrowth(samples)
    .filter(({ name, from, to }) => to - from > MAX_GROWTH[name])
    .map(({ name, from, to }) => `The engine's ${name} grew from ${from} to ${to}.`);
}
