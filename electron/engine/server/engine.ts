import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { Chat } from '../agent/chat.ts';
import { builtInSkills } from '../agent/conventions.ts';
import { Local } from '../agent/local/local.ts';
import { localProvider } from '../agent/local/provider.ts';
import { Servers } from '../agent/mcp/servers.ts';
import { Models } from '../agent/models.ts';
import { Folders } from '../folders/folders.ts';
import { Finder } from '../folders/host/find.ts';
import { Gate } from '../gate/gate.ts';
import { hostSettings } from '../network/sources.ts';
import { acceleratorSetting } from '../sandbox/acceleration.ts';
import { VmBackend } from '../sandbox/hypervisors.ts';
import { Isolations } from '../sandbox/isolations.ts';
import { MachineLog } from '../sandbox/log.ts';
import { sizeIn } from '../sandbox/size.ts';
import { Blobs } from '../store/blobs.ts';
import type { Database } from '../store/database.ts';
import { systemKeychain } from '../store/keychain.ts';
import { Secrets } from '../store/secrets.ts';
import type { Services } from '../tasks/services.ts';
import { Projects } from '../tasks/registry/projects.ts';
import { getTaskPolicy } from '../tasks/policy.ts';
import { TaskRegistry } from '../tasks/registry/registry.ts';
import { StorageMonitor } from './storage.ts';

export interface EngineSettings {
  home: string;
  cache: string;
  /** Holds dist/ and vm-images/. */
  appRoot: string;
  idleSeconds: number;
  bootSeconds: number;
  connectSeconds: number;
}

export interface Engine extends Services {
  settings: EngineSettings;
  local: Local;
  tasks: TaskRegistry;
  projects: Projects;
  finder: Finder;
  storage: StorageMonitor;
  /** What `sandbox/prepare` is doing now. */
  preparing: string | null;
  /** The number of the last event. */
  seq: number;
  leave(): void;
}

/** Wires the parts together. */
export function createEngine(settings: EngineSettings, db: Database, leave: () => void): Engine {
  const { home, cache, appRoot } = settings;
  const disks = join(home, 'tasks');
  mkdirSync(disks, { recursive: true, mode: 0o700 });
  const secrets = new Secrets(join(home, 'secrets.json'), systemKeychain());
  const local = new Local(db, home, settings.idleSeconds * 1000);
  const gate = new Gate(db, (task) => getTaskPolicy(db, task));
  const sources = join(appRoot, 'vm-images');
  const backend = new VmBackend({
    sources,
    cache,
    keptImages: join(home, 'images'),
    bootSeconds: settings.bootSeconds,
    size: () => sizeIn(db),
    accelerator: () => acceleratorSetting(db.setting('accelerator')),
  });
  const context: Services = {
    db,
    secrets,
    gate,
    servers: new Servers(db, secrets, gate),
    chat: new Chat(db),
    models: new Models(db, secrets, { local: localProvider(local) }),
    folders: new Folders({ db, blobs: new Blobs(join(home, 'blobs')) }),
    vmBackend: backend,
    isolations: new Isolations({ db, vm: backend, sources, cache, network: hostSettings }),
    machineLog: new MachineLog(home),
    builtInSkills: builtInSkills(join(sources, 'guest')),
    tasksDirectory: disks,
    idleMs: settings.idleSeconds * 1000,
    connectTimeoutMs: settings.connectSeconds * 1000,
    ownPorts: new Set(),
  };
  gate.onRevoked = (task, text) => context.chat.addNotice(task, 'notice', text);
  const tasks = new TaskRegistry(context, {
    "Guesthouse's data folder": home,
    "Guesthouse's cache": cache,
    'the Guesthouse app': appRoot,
  });
  const engine = {
    ...context,
    settings,
    local,
    tasks,
    projects: new Projects(context, tasks),
    finder: new Finder(db),
    storage: new StorageMonitor({ db, settings, tasks, folders: context.folders, leave }),
    preparing: null,
    seq: 0,
    leave,
  };
  // The first listener, so that all others find the event's own number here.
  db.listen(() => engine.seq++);
  return engine;
}
