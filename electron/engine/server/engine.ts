import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { BuiltInAgent } from '../agent/built-in.ts';
import { Chat } from '../agent/chat.ts';
import { builtInSkills } from '../agent/conventions.ts';
import { Local } from '../agent/local/local.ts';
import { localProvider } from '../agent/local/provider.ts';
import { Servers } from '../agent/mcp/servers.ts';
import { Models } from '../agent/models.ts';
import type { AgentRunner } from '../agent/runner.ts';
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
import { getTaskPolicy } from '../tasks/policy.ts';
import { Projects } from '../tasks/registry/projects.ts';
import { TaskRegistry } from '../tasks/registry/registry.ts';
import type { Services } from '../tasks/services.ts';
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
  vmPreparation: { step: string | null };
  /** The number of the last event. */
  lastEvent(): number;
  stop(): void;
}

/** Wires the engine's parts together. Without `agent`, tasks are driven by the built-in one. */
export function createEngine(settings: EngineSettings, db: Database, stop: () => void, agent?: AgentRunner): Engine {
  const { home, cache, appRoot } = settings;
  const tasksDirectory = join(home, 'tasks');
  mkdirSync(tasksDirectory, { recursive: true, mode: 0o700 });
  const secrets = new Secrets(join(home, 'secrets.json'), systemKeychain());
  const local = new Local(db, home, settings.idleSeconds * 1000);
  const gate = new Gate(db, (task) => getTaskPolicy(db, task));
  const sources = join(appRoot, 'vm-images');
  const vmBackend = new VmBackend({
    sources,
    cache,
    keptImages: join(home, 'images'),
    bootSeconds: settings.bootSeconds,
    size: () => sizeIn(db),
    accelerator: () => acceleratorSetting(db.setting('accelerator')),
  });
  const servers = new Servers(db, secrets, gate);
  const chat = new Chat(db);
  const models = new Models(db, secrets, { local: localProvider(local) });
  const services: Services = {
    db,
    secrets,
    gate,
    servers,
    chat,
    models,
    agent: agent ?? new BuiltInAgent({ db, chat, gate, servers, models }),
    folders: new Folders({ db, blobs: new Blobs(join(home, 'blobs')) }),
    vmBackend,
    isolations: new Isolations({ db, vm: vmBackend, sources, cache, network: hostSettings }),
    machineLog: new MachineLog(home),
    builtInSkills: builtInSkills(join(sources, 'guest')),
    tasksDirectory,
    idleMs: settings.idleSeconds * 1000,
    connectTimeoutMs: settings.connectSeconds * 1000,
    ownPorts: new Set(),
  };
  gate.onRevoked = (task, text) => chat.addNotice(task, 'notice', text);
  const tasks = new TaskRegistry(services, {
    "Guesthouse's data folder": home,
    "Guesthouse's cache": cache,
    'the Guesthouse app': appRoot,
  });
  // This listener comes before those of clients, so that they find the event's own number here.
  let eventCount = 0;
  db.listen(() => eventCount++);
  return {
    ...services,
    settings,
    local,
    tasks,
    projects: new Projects(services, tasks),
    finder: new Finder(db),
    storage: new StorageMonitor({ db, home, appRoot, tasks, folders: services.folders, stopEngine: stop }),
    vmPreparation: { step: null },
    lastEvent: () => eventCount,
    stop,
  };
}
