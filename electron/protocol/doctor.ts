import type { IsolationReport } from './isolation.ts';

export interface DoctorCheck {
  name: string;
  ok: boolean;
  /** A warning comes with `ok`: Guesthouse works, but less well than it could. */
  warning?: true;
  /** The detail says what was found and, for a problem or a warning, what to do. */
  detail: string;
}

/** The engine can do these steps of setting up Windows: installing QEMU, and switching on the hypervisor. */
export const SETUP_ACTIONS = ['qemu', 'hypervisor'] as const;
export type SetupAction = (typeof SETUP_ACTIONS)[number];

export interface SetupStep {
  name: SetupAction | 'restart';
  done: boolean;
}

export interface SandboxDiagnosis {
  isolation: IsolationReport[];
  /** The accelerator is `kvm`, `hvf`, `whpx`, `vz` or `tcg`, or null when no VM can start. */
  accelerator: string | null;
  checks: DoctorCheck[];
  /** On a Windows computer that lacks QEMU or acceleration, these are the steps to get them, in order. */
  setupSteps?: SetupStep[];
}

export interface DoctorResult extends SandboxDiagnosis {
  versions: Record<string, string>;
  /** This computer uses or could use these parts, which the project has never run. */
  unverified: string[];
  /** If the client asked for a report, this is its text, which is safe to share. */
  report?: string;
}

export function gradeCheck({ ok, warning }: Omit<DoctorCheck, 'name' | 'detail'>): string {
  return ok ? (warning ? 'warning' : 'ok') : 'PROBLEM';
}
