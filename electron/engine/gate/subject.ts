import type { ChangeKind } from '../../protocol/changes.ts';
import type { McpDestination, Rule } from '../../protocol/gate.ts';
import type { Mode } from '../../protocol/modes.ts';
import type { SearchService } from '../../protocol/search-services.ts';
import type { Isolation } from '../../protocol/task.ts';

/** What the gate needs to know about a connected folder. */
export interface PolicyRoot {
  name: string;
  /** The path of the real folder on the host. */
  path: string;
  /** The path of the folder's copy in the sandbox. */
  guestPath: string;
  readOnly: boolean;
}

/** The fields of a rule that a verdict depends on. */
export type RuleTerms = Pick<Rule, 'id' | 'effect' | 'kind' | 'pattern'>;

/** Everything besides the action itself that a verdict depends on. */
export interface Policy {
  mode: Mode;
  /** Only the rules that are in force for the task. */
  rules: readonly RuleTerms[];
  roots: readonly PolicyRoot[];
  /** The directory in which commands and relative paths start: the first root, or a scratch folder if there is none. */
  cwd: string;
  /** When this is absent, the sandbox is taken to be a VM. */
  isolation?: Isolation;
  /** The name of the project's own image, if the task's container runs on that in place of Guesthouse's. */
  projectImage?: string | null;
  /** The task's own folders outside the copies, such as the folder of its attachments. */
  own?: readonly string[];
  /** The one of those folders in which the file tools may write as freely as in the copies. */
  temporary?: string;
  /** Plan first is on. */
  planning?: boolean;
  /** Where web searches go now, if the user has chosen a service. */
  searchService?: SearchService | null;
}

/**
 * The facts about a proposed action. The proposer gathers them, so that a verdict needs no I/O. Subjects are stored as
 * JSON.
 */
export type Subject =
  /**
   * `target` is an absolute path in the sandbox, with links and dots resolved. `replaces` is the hash of a file that
   * would be overwritten whole without a preview that shows it.
   */
  | { class: 'read' | 'edit'; tool: string; target: string; replaces?: string }
  | { class: 'command'; tool: string; command: string }
  /** An action in the browser that may run a page's scripts. `target` is the file that it opens or uploads, if any. */
  | { class: 'browse'; tool: string; target: string | null }
  /** An ACP agent's call that no built-in tool stands for. An unclear one runs or edits something that it does not name. */
  | { class: 'other'; tool: string; isUnclear: boolean }
  | { class: 'delegate'; tool: string }
  /** A tool that touches none of the user's files and runs nothing that the model wrote. */
  | { class: 'internal'; tool: string }
  /** A question from the agent. Only a person can decide it, since the decision is the answer. */
  | { class: 'question'; tool: string }
  /** A plan that ends planning. Only a person can decide it. */
  | { class: 'plan'; tool: string }
  /** A web search. `service` is the one that was chosen at the proposal, and the query may go to no other. */
  | { class: 'search'; tool: string; service: SearchService | null }
  /**
   * An MCP call. `revision` identifies the server's definition and `digest` its description of the tool, as of the
   * proposal.
   */
  | { class: 'server'; tool: string; server: McpDestination; revision: string; digest: string }
  /** A connection. `together` lists, as `host:port`, every endpoint that a person's decision on it would cover. */
  | {
      class: 'network';
      host: string;
      port: number;
      packageSource: boolean;
      together?: readonly string[];
      route?: { id: string; name: string };
    };

export type ServerSubject = Extract<Subject, { class: 'server' }>;
export type NetworkSubject = Extract<Subject, { class: 'network' }>;

/** The facts about one path of an apply. */
export interface AppliedPath {
  /** The name of a root. */
  folder: string;
  /** The path relative to that root. */
  path: string;
  /** A rename counts as two paths: the old path is `modified`, since its bytes survive, and the new path is `added`. */
  kind: Exclude<ChangeKind, 'renamed'>;
  /** The type of the new version, or of the old version for a deletion. */
  type: 'file' | 'link' | 'folder';
  /** The path is, or becomes, a link that points out of its root, directly or through other links. */
  leadsOut: boolean;
  /** False when the version that would be replaced cannot be saved for undo. */
  undoable: boolean;
  /** Further reasons to ask in every mode, such as parts that a document would lose. */
  cautions?: readonly string[];
}

/** Counts the files and links below a directory of a root (`''` for the root itself) before the apply. */
export type CountFiles = (folder: string, directory: string) => number;
