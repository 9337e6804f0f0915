import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdtempSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { getCacheFolder } from '../../electron/client/app-folders.ts';
import { captureOutputTail, spawnTethered } from '../../electron/engine/base/child-process.ts';
import { GUEST_ARCH } from '../../electron/engine/sandbox/image/arch.ts';
import { ImageStore } from '../../electron/engine/sandbox/image/images.ts';
import { generateKeyPair } from '../../electron/engine/sandbox/link/keys.ts';
import { writeSeed } from '../../electron/engine/sandbox/link/seed.ts';
import { type MachinePlan, taskArguments } from '../../electron/engine/sandbox/qemu/arguments.ts';
import { createDisk } from '../../electron/engine/sandbox/qemu/disk.ts';
import { listProfiles } from '../../electron/engine/sandbox/qemu/profiles.ts';
import { DEFAULT_SANDBOX_SIZE } from '../../electron/engine/sandbox/vm/size.ts';
import type { SandboxDiagnosis } from '../../electron/protocol/doctor.ts';
import { ROOT } from '../steps/run.ts';

const COPY = '/work/copy';
const run = promisify(execFile);

/**
 * The baseline is the conventional design: our QEMU and image booted cold, one multiplexed OpenSSH connection, and
 * rsync.
 */
export class Baseline implements AsyncDisposable {
  readonly #qemu: string;
  readonly #plan: MachinePlan;
  readonly #directory: string;
  #running = new AsyncDisposableStack();
  #options: string[] = [];

  private constructor(qemu: string, plan: MachinePlan, directory: string) {
    this.#qemu = qemu;
    this.#plan = plan;
    this.#directory = directory;
  }

  /** The new baseline has no disk until its first boot. */
  static async create(base: string, { accelerator, checks }: SandboxDiagnosis): Promise<Baseline> {
    const image = await new ImageStore(join(ROOT, 'vm-images/recipe'), getCacheFolder()).current();
    const qemu = checks.find(({ name }) => name === 'qemu');
    if (typeof image === 'string' || !qemu?.ok) throw new Error('QEMU or its image is not ready.');
    const directory = mkdtempSync(join(base, 'vm-'));
    cpSync(join(ROOT, 'vm-images/guest'), join(directory, 'scripts'), { recursive: true });
    // The baseline does not use our daemons, so it should not pay for their start.
    writeFileSync(join(directory, 'scripts/services'), '');
    const chosen = accelerator as MachinePlan['accelerator'];
    const plan: MachinePlan = {
      arch: GUEST_ARCH,
      accelerator: chosen,
      profile: listProfiles(chosen, GUEST_ARCH)[0],
      ...DEFAULT_SANDBOX_SIZE,
      image,
    };
    return new Baseline(qemu.detail, plan, directory);
  }

  /** Returns once the SSH connection is up. */
  async boot(): Promise<void> {
    const at = (name: string): string => join(this.#directory, name);
    const [hostKey, clientKey] = [generateKeyPair(), generateKeyPair()];
    const newDisk = !existsSync(at('disk'));
    if (newDisk) await createDisk(at('disk'));
    writeFileSync(at('key'), clientKey.private, { mode: 0o600 });
    writeFileSync(at('known'), `guest ${hostKey.public}\n`);
    const network = { variables: {}, authorities: '' };
    const imageDigest = this.#plan.image.digest;
    await writeSeed(at('seed'), { scripts: at('scripts'), hostKey, clientKey, imageDigest, newDisk, network });
    const qemu = spawnTethered(this.#qemu, taskArguments(this.#plan, { disk: at('disk'), seed: at('seed') }), 'KILL');
    this.#running.defer(async () => {
      qemu.terminate();
      await qemu.ended;
    });
    const log = captureOutputTail(qemu.child);
    const link = qemu.child.stdio[3] as Duplex;
    await once(link, 'readable');
    // This relay stands in for a forwarded port, since the guest has no network card.
    const relay = createServer({ noDelay: true }, (socket) => {
      socket.on('error', () => {});
      socket.pipe(link.on('error', () => {})).pipe(socket);
    });
    this.#running.defer(() => void relay.close());
    await once(relay.listen(0, '127.0.0.1'), 'listening');

    this.#options = [
      ...['-F', '/dev/null', '-i', at('key'), '-p', String((relay.address() as AddressInfo).port)],
      ...['-S', at('control'), '-c', 'aes128-gcm@openssh.com', '-oKexAlgorithms=curve25519-sha256'],
      ...['-oIdentityAgent=none', '-oBatchMode=yes', '-oHostKeyAlias=guest', `-oUserKnownHostsFile=${at('known')}`],
    ];
    // An idle sshd has been seen to delay a command's end until the next packet came. Our own link pings equally often.
    const pings = ['-oServerAliveInterval=2', '-oServerAliveCountMax=1000'];
    const master = spawn('ssh', [...this.#options, ...pings, '-MN', 'root@127.0.0.1']);
    const [said, closed] = [captureOutputTail(master), once(master, 'close')];
    this.#running.defer(async () => {
      master.kill();
      await closed;
    });
    while (!existsSync(at('control'))) {
      if (master.exitCode !== null) throw new Error(`The baseline did not start: ${said()}\n${log()}`);
      await sleep(5);
    }
  }

  async exec(command: string): Promise<string> {
    return (await run('ssh', [...this.#options, 'root@127.0.0.1', command])).stdout;
  }

  execInCopy(command: string): Promise<string> {
    return this.exec(`cd ${COPY} && ${command}`);
  }

  copyIn(folder: string): Promise<void> {
    return this.#rsync(`${folder}/`, `root@127.0.0.1:${COPY}/`);
  }

  copyBack(folder: string): Promise<void> {
    return this.#rsync('--delete', `root@127.0.0.1:${COPY}/`, `${folder}/`);
  }

  async shutDown(): Promise<void> {
    await this.exec('sync');
    await this[Symbol.asyncDispose]();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const running = this.#running;
    this.#running = new AsyncDisposableStack();
    await running.disposeAsync();
  }

  async #rsync(...args: string[]): Promise<void> {
    await run('rsync', ['-a', '-e', ['ssh', ...this.#options.map((option) => `"${option}"`)].join(' '), ...args]);
  }
}

/** Runs the command in new namespaces on the folder itself, which gives a lower bound for its cost. */
export async function runInBubblewrap(folder: string, command: string): Promise<void> {
  const mounts = ['--ro-bind', '/', '/', '--bind', folder, folder, '--chdir', folder];
  await run('bwrap', [...mounts, '--unshare-all', '--die-with-parent', 'sh', '-c', command]);
}
