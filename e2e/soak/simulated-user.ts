import { rmSync } from 'node:fs';
import { bash, call } from '../support/model.ts';
import { filesIn, until, writeFiles } from '../support/world.ts';
import { findLostApprovals, findLostChanges, findStrayFiles, findWrongRunCounts } from './checks.ts';

/** Each command writes several files, so that an apply lasts long enough to be interrupted. */
const FILES = ['one', 'two', 'three', 'four'];
const TOKEN = /r\d+-\d[a-z]?/;

/**
 * The command reports its run to the `witness` server through the sandbox's proxy. It uses only Bash's built-ins, since
 * starting a program is slow under emulation.
 */
function createCommandCall(token, witness) {
  const request = `GET http://${witness}/${token} HTTP/1.1\\r\\nHost: ${witness}\\r\\nConnection: close\\r\\n\\r\\n`;
  return bash(
    `set -e; read -r line <user.txt; echo "$line"; exec 3<>/dev/tcp/127.0.0.1/3128; printf '${request}' >&3; read -r _ <&3; ` +
      `echo ${token} >>log; for name in ${FILES.join(' ')}; do echo ${token} >out/${token}.$name; done`,
  );
}

/** Simulates a user with one task and its folder, and records everything that the engine has shown and confirmed. */
export async function createSimulatedUser(harness, name) {
  const folder = harness.world.folder(name, { log: '', 'user.txt': '', 'out/r0-0.note': '' });
  const { id: task } = await harness.call('task/create', {
    folders: [{ path: folder }],
    mode: 'edits',
    model: 'compatible/mock',
  });
  const cards = new Map();
  const own = { name: 'user.txt', content: '' };

  async function pending(peer, kind) {
    const listed = (await peer.call('approval/list', { task })).filter((card) => card.kind === kind);
    for (const { id, fingerprint } of listed) if (!cards.has(id)) cards.set(id, { id, kind, fingerprint });
    return listed;
  }

  async function decide(peer, { id, fingerprint }, decision) {
    await peer.call('approval/decide', { id, fingerprint, decision });
    cards.get(id).decision = decision;
  }

  /**
   * An apply first scans the running sandbox, and fails if the sandbox dies or has newer changes. The user then tries
   * again.
   */
  async function apply(peer, tries = 3) {
    const [card] = await pending(peer, 'apply');
    if (!card) return;
    await decide(peer, card, 'approve').catch(async (error) => {
      if (tries === 1 || !['sandbox_lost', 'already_decided'].includes(error.code)) throw error;
      await apply(peer, tries - 1);
    });
  }

  async function factsFrom(peer) {
    // Without `refresh`, listing the changes starts no VM.
    const listed = (await peer.call('changes/list', { task })).changes;
    const changes = [];
    for (const change of listed.filter(({ type }) => type === 'file')) {
      const part =
        change.kind === 'deleted' || (await peer.call('changes/read', { task, name: change.name, offset: 0 }));
      changes.push({ ...change, content: atob(part.data ?? '') });
    }
    const actions = (await peer.call('task/read', { task })).actions.map((action) => {
      const token = action.kind === 'tool' ? TOKEN.exec(JSON.stringify(action.arguments))[0] : '';
      return { ...action, token, round: `${token.replace(/[a-z]$/, '')}\n` };
    });
    // A result with a warning tells the model that its changes were not collected, so those changes may be missing.
    const sure = actions.filter(
      ({ token, state, output }) => token && state === 'done' && !output.includes('[Guesthouse]'),
    );
    const made = sure.flatMap(({ tool, token }) =>
      (tool === 'bash' ? FILES : ['note']).map((ending) => [`out/${token}.${ending}`, `${token}\n`]),
    );
    const { entries } = await peer.call('audit/list', { task, event: 'started', limit: 1000 });
    return {
      cards: structuredClone([...cards.values()]),
      actions,
      changes,
      own: { ...own },
      kept: {
        files: Object.fromEntries(made),
        lines: sure.filter(({ tool }) => tool === 'bash').map(({ token }) => token),
      },
      calls: [...harness.calls],
      starts: entries.map(({ action }) => action),
      host: filesIn(folder),
    };
  }

  const lane = {
    task,
    /** This is false while the test waits for the VM to be suspended. */
    staysAwake: true,

    /** The user edits a file, asks for a turn with one edit and two commands, decides, and perhaps applies. */
    async play(token, plan, whileWaiting) {
      if (plan.sleeps) {
        // Only a running VM can be suspended.
        if (harness.stateOf(task) !== 'ready') await harness.world.start(['exec', task, '--', 'true']).done;
        lane.staysAwake = false;
        await until(() => harness.stateOf(task) === 'off');
        lane.staysAwake = true;
      }
      own.content = `${token}\n`;
      writeFiles(folder, { [own.name]: own.content });
      const prompt = `Play ${token}.`;
      harness.model.script(prompt, [
        call('write_file', { path: `out/${token}.note`, content: `${token}\n` }),
        ...['a', 'b'].map((which) => createCommandCall(token + which, harness.witness)),
      ]);
      harness.signs.emit(`send ${task}`);
      let isSent = false;
      await harness.persist(async (peer) => {
        const isSaved = (await peer.call('task/read', { task })).messages.some(({ text }) => text === prompt);
        if (isSent && !isSaved) throw new Error(`The message "${prompt}" was confirmed, and is gone.`);
        if (!isSaved) await peer.call('task/send', { task, prompt });
        isSent = true;
        for (;;) {
          const { state, error } = await peer.call('task/wait', { task, until: 'settled' });
          if (state === 'idle' || error?.code === 'interrupted') break;
          if (state === 'failed') throw new Error(`The turn of ${token} failed with ${error.code}: ${error.message}`);
          const listed = await pending(peer, 'tool');
          await whileWaiting();
          // The later card is decided first, so that its decision must stay in the database until the earlier call is
          // done.
          for (const card of listed.toReversed()) {
            const isWanted = plan.approvesBoth || card.arguments.command.includes(`${token}a`);
            await decide(peer, card, isWanted ? 'approve' : 'reject');
          }
        }
        await (plan.applies ? apply(peer) : pending(peer, 'apply'));
      });
    },

    async judge() {
      const facts = await harness.persist(factsFrom);
      const problems = [findLostApprovals, findLostChanges, findWrongRunCounts].flatMap((check) => check(facts));
      return { facts, problems: [...problems, ...findStrayFiles({ folder: Object.keys(facts.host) })] };
    },

    /** Applies the remaining changes, checks that all finished work is in the real folder, and removes the task. */
    async close() {
      await harness.persist(apply);
      const { facts } = await lane.judge();
      const problems = [...findLostChanges({ ...facts, changes: [] }), ...findWrongRunCounts(facts)];
      if (problems.length > 0) return { facts, problems };
      await harness.call('task/remove', { task, yes: true });
      await harness.call('trash/empty', { ids: [task], yes: true });
      rmSync(folder, { recursive: true });
      return { facts, problems };
    },
  };
  return lane;
}
