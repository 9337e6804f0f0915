/** A file or a subfolder, with the space that its copy would take. */
export interface FolderPart {
  path: string;
  folder: boolean;
  bytes: number;
}

/** Says why a folder does not fit, and what of it could be kept out. */
export interface Oversize {
  /** The folder's real path. */
  folder: string;
  /** Sentences that say which limit the folder is over. */
  reason: string;
  /** The largest parts, largest first. */
  parts: FolderPart[];
  /** Whether the folder fits once all of `parts` are kept out. */
  fitsWithout: boolean;
}

/** A Failure is an expected error. It has a stable code for programs, and a message that tells a person what to do. */
export class Failure extends Error {
  readonly code: FailureCode;
  /** Only `folder_too_large` can have this. */
  readonly oversize: Oversize | undefined;

  constructor(code: FailureCode, message: string, oversize?: Oversize) {
    super(message);
    this.name = 'Failure';
    this.code = code;
    this.oversize = oversize;
  }
}

export type FailureCode =
  | 'usage'
  | 'internal'
  | 'not_found'
  | 'engine_unreachable'
  | 'engine_outdated'
  | 'autostart_failed'
  | 'data_too_new'
  | 'database_missing'
  | 'database_damaged'
  | 'folder_missing'
  | 'folder_refused'
  | 'folder_too_large'
  | 'isolation_unavailable'
  | 'container_unavailable'
  | 'container_failed'
  | 'qemu_missing'
  | 'setup_failed'
  | 'vfkit_missing'
  | 'image_unavailable'
  | 'vm_boot_failed'
  | 'vm_boot_timeout'
  | 'vm_disk_damaged'
  | 'vm_disk_unreachable'
  | 'sandbox_lost'
  | 'sandbox_busy'
  | 'download_failed'
  | 'memory_too_small'
  | 'sync_failed'
  | 'file_refused'
  | 'model_not_chosen'
  | 'model_not_configured'
  | 'model_key_rejected'
  | 'model_unreachable'
  | 'model_not_found'
  | 'model_failed'
  | 'model_no_credit'
  | 'context_too_small'
  | 'reply_too_large'
  | 'step_limit'
  | 'token_limit'
  | 'cost_limit'
  | 'price_unknown'
  | 'repeated_failure'
  | 'hook_failed'
  | 'agent_failed'
  | 'agent_sign_in_needed'
  | 'name_taken'
  | 'server_failed'
  | 'search_failed'
  | 'client_id_needed'
  | 'already_decided'
  | 'fingerprint_mismatch'
  | 'changes_would_be_lost'
  | 'nothing_to_undo'
  | 'git_failed'
  | 'set_up_failed'
  | 'disk_full'
  | 'keychain_unavailable'
  | 'stopped'
  | 'interrupted'
  | 'rule_invalid';

/** Every Failure has this JSON-RPC error number. The error's `data` holds its `code` and its `oversize`. */
export const FAILURE_RPC_CODE = -32000;

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function failedWith(error: unknown, code: FailureCode): error is Failure {
  return error instanceof Failure && error.code === code;
}

export function getOversize(error: unknown): Oversize | undefined {
  return error instanceof Failure ? error.oversize : undefined;
}

/** Whether a code says that a virtual machine or a container could not start. A sandbox that runs again outdates it. */
export function isSandboxStartCode(code: string | undefined): boolean {
  return /^(vm|container)_/.test(code ?? '');
}
