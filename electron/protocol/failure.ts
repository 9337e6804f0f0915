/** A Failure is an expected error. It has a stable code for programs, and a message that tells a person what to do. */
export class Failure extends Error {
  readonly code: FailureCode;

  constructor(code: FailureCode, message: string) {
    super(message);
    this.name = 'Failure';
    this.code = code;
  }
}

export type FailureCode =
  | 'usage'
  | 'internal'
  | 'not_found'
  | 'engine_unreachable'
  | 'engine_outdated'
  | 'data_too_new'
  | 'database_missing'
  | 'database_damaged'
  | 'folder_missing'
  | 'folder_refused'
  | 'folder_too_large'
  | 'isolation_unavailable'
  | 'qemu_missing'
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
  | 'repeated_failure'
  | 'name_taken'
  | 'server_failed'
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

/** Every Failure has this JSON-RPC error number. The error's `data.code` holds the FailureCode. */
export const FAILURE_RPC_CODE = -32000;

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function failedWith(error: unknown, code: FailureCode): error is Failure {
  return error instanceof Failure && error.code === code;
}
