import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { AgentPrograms } from '../agent/acp/programs/programs.ts';
import { AcpRunner } from '../agent/acp/runner.ts';
import { BuiltInAgent } from '../agent/built-in.ts';
import { SlashCommands } from '../agent/commands/slash-commands.ts';
import { Chat } from '../agent/history/chat.ts';
import { LocalModels } from '../agent/llm/local/local-models.ts';
import { createLocalProvider } from '../agent/llm/local/provider.ts';
import { Models } from '../agent/llm/models.ts';
import { readBuiltInSkills } from '../agent/prompt/conventions.ts';
import type { AgentRunner } from '../agent/runner.ts';
import { selectRunnerByTask } from '../agent/select-runner.ts';
import { McpPromptCommands } from '../agent/tools/mcp/prompt-commands.ts';
import { McpServers } from '../agent/tools/mcp/servers.ts';
import { WebSearch } from '../agent/tools/web-search/web-search.ts';
import { Autostart } from '../autostart/autostart.ts';
import { NEVER_ABORTED } from '../base/abort.ts';
import { Folders } from '../folders/folders.ts';
import { PathFinder } from '../folders/host/path-finder.ts';
import { FolderImageStore } from '../folders/image/store.ts';
import { Gate } from '../gate/gate.ts';
import { Inbox } from '../inbox/inbox.ts';
import { getHostPackageSettings } from '../network/settings/package-sources.ts';
import { Containers } from '../sandbox/container/containers.ts';
import { Isolations, SCRATCH_DIRECTORY } from '../sandbox/isolations.ts';
import { MachineLog } from '../sandbox/machine-log.ts';
import { parseStoredAccelerator } from '../sandbox/vm/accelerator-setting.ts';
import { VmBackend } from '../sandbox/vm/backend.ts';
import { readSandboxSize } from '../sandbox/vm/size.ts';
import { Arrivals } from '../schedules/arrivals/arrivals.ts';
import { pauseForRemovedFolder } from '../schedules/pauses.ts';
import { createScheduleTool } from '../schedules/proposals.ts';
import { Scheduler } from '../schedules/scheduler.ts';
import { BlobStore } from '../store/blobs.ts';
import type { Database } from '../store/database.ts';
import { systemKeychain } from '../store/secrets/keychain.ts';
import { Secrets } from '../store/secrets/secrets.ts';
import { listProvisionedTasks } from '../tasks/machine/disk.ts';
import { getTaskPolicy } from '../tasks/policy.ts';
import { Projects } from '../tasks/registry/projects.ts';
import { TaskRegistry } from '../tasks/registry/registry.ts';
import type { Services } from '../tasks/services.ts';
import { TEMPLATES_DIRECTORY } from '../tasks/templates/template-store.ts';
import { pruneTables } from './prune-tables.ts';
import { StorageMonitor } from './storage.ts';
import { Supervisors } from './supervisors.ts';

export interface EngineSettings {
  home: string;
  cache: string;
  /** Holds dist/ and vm-images/. */
  appRoot: string;
  idleSeconds: number;
  bootSeconds: number;
  approvalSeconds: number;
  longInstallSeconds: number;
  agentSilenceSeconds: number;
  settleSeconds: number;
}

export interface Engine extends Services {
  settings: EngineSettings;
  local: LocalModels;
  search: WebSearch;
  tasks: TaskRegistry;
  scheduler: Scheduler;
  inbox: Inbox;
  arrivals: Arrivals;
  projects: Projects;
  finder: PathFinder;
  storage: StorageMonitor;
  autostart: Autostart;
  supervisors: Supervisors;
  /** What `sandbox/prepare` is doing now. */
  vmPreparation: { step: string | null };
  /** The number of the last event. */
  lastEvent(): number;
  stop(): void;
}

/** Wires the engine's parts together. Without `agent`, each task is driven by the one that was chosen for it. */
export function createEngine(settings: EngineSettings, db: Database, stop: () => void, agent?: AgentRunner): Engine {
  const { home, cache, appRoot } = settings;
  const tasksDirectory = join(home, 'tasks');
  mkdirSync(tasksDirectory, { recursive: true, mode: 0o700 });
  const secrets = new Secrets(join(home, 'secrets.json'), systemKeychain());
  const local = new LocalModels(db, home, settings.idleSeconds * 1000);
  const gate = new Gate(db, (task) => getTaskPolicy(db, task));
  const sources = join(appRoot, 'vm-images');
  const vmBackend = new VmBackend({
    sources,
    cache,
    keptImages: join(home, 'images'),
    bootSeconds: settings.bootSeconds,
    size: () => readSandboxSize(db),
    accelerator: () => parseStoredAccelerator(db.getSetting('accelerator')),
  });
  const machineRoots = [tasksDirectory, join(home, TEMPLATES_DIRECTORY)];
  const roots = [...machineRoots, join(home, SCRATCH_DIRECTORY)];
  const listExpected = (): string[] => listProvisionedTasks(db, 'container').map((id) => join(tasksDirectory, id));
  const containers = new Containers({ db, images: vmBackend.images, appRoot, cache, roots, listExpected });
  const autostart = new Autostart(settings);
  const ownPorts = new Set<number>();
  const servers = new McpServers(db, secrets, gate, ownPorts);
  const search = new WebSearch(db, secrets, gate);
  const chat = new Chat(db);
  const models = new Models(db, secrets, { local: createLocalProvider(local) });
  const builtInSkills = readBuiltInSkills(join(sources, 'guest'));
  const serverPrompts = new McpPromptCommands(servers, gate, async (id, work) => {
    const task = tasks.get(id);
    using _awake = task.machine.hold();
    return await work(await task.openToolContext('all', NEVER_ABORTED));
  });
  const agentPrograms = new AgentPrograms(db, settings);
  const arrivals = new Arrivals(db, settings.settleSeconds);
  const scheduleTool = createScheduleTool(() => ({ ...services, tasks, arrivals }));
  const builtIn = new BuiltInAgent({ db, chat, gate, servers, search, models, mainAgentTools: [scheduleTool] });
  const silenceMs = settings.agentSilenceSeconds * 1000;
  const acp = new AcpRunner({ db, chat, gate, models, programs: agentPrograms, silenceMs });
  const services: Services = {
    db,
    secrets,
    gate,
    servers,
    chat,
    models,
    agent: agent ?? selectRunnerByTask(db, builtIn, acp),
    agentPrograms,
    folders: new Folders({ db, blobs: new BlobStore(join(home, 'blobs')) }, new FolderImageStore(home, machineRoots)),
    vmBackend,
    containers,
    isolations: new Isolations({ db, vm: vmBackend, containers, sources, cache, network: getHostPackageSettings }),
    machineLog: new MachineLog(home),
    builtInSkills,
    commands: new SlashCommands({ db, gate, builtInSkills }, [serverPrompts]),
    tasksDirectory,
    idleMs: settings.idleSeconds * 1000,
    longInstallMs: settings.longInstallSeconds * 1000,
    approvalTimeoutMs: settings.approvalSeconds * 1000,
    ownPorts,
  };
  gate.onRevoked = (task, text) => chat.addNotice(task, 'notice', text);
  const tasks: TaskRegistry = new TaskRegistry(services, {
    "Guesthouse's data folder": home,
    "Guesthouse's cache": cache,
    'the Guesthouse app': appRoot,
  });
  const inbox = new Inbox({ ...services, tasks });
  const scheduler = new Scheduler({ ...services, tasks, arrivals });
  // This listener comes before those of clients, so that they find the event's own number here.
  let eventCount = 0;
  db.listen(() => eventCount++);
  return {
    ...services,
    settings,
    local,
    search,
    tasks,
    scheduler,
    inbox,
    arrivals,
    projects: new Projects(services, tasks, (path, project) => pauseForRemovedFolder(services, path, project)),
    finder: new PathFinder(db),
    storage: new StorageMonitor({
      db,
      home,
      appRoot,
      tasks,
      scheduler,
      inbox,
      folders: services.folders,
      pruneTables: () => pruneTables(services),
      stopEngine: stop,
    }),
    autostart,
    supervisors: new Supervisors(autostart),
    vmPreparation: { step: null },
    lastEvent: () => eventCount,
    stop,
  };
}
