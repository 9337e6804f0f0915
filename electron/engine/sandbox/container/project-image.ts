import * as z from 'zod';
import { Failure, getErrorMessage } from '../../../protocol/failure.ts';
import type { ContainerImage } from '../../store/tables/container-settings.ts';
import type { ContainerMachine } from './machines.ts';
import { toDigest } from './names.ts';

/** Runs a command in a throwaway container of an image, and returns what it prints. */
export type RunInImage = (digest: string, command: [string, ...string[]]) => Promise<string>;

const ImageInspection = z.tuple([
  z.object({
    Id: z.string(),
    Architecture: z.string(),
    Config: z.object({ Env: z.array(z.string()).nullish() }).nullish(),
  }),
]);

/** Prints a line with the name and the path of each program that works. The first Python that is new enough counts. */
const SURVEY_SCRIPT = `
for python in /usr/bin/python3 "$(command -v python3)" /usr/local/bin/python3; do
  "$python" -ISc 'import sys, ctypes, json, termios; assert sys.version_info >= (3, 9)' 2>/dev/null || continue
  echo "python3 $python"
  break
done
for name in bash cp git rg; do path=$(command -v $name) && echo "$name $path"; done
find / -maxdepth 0 -printf '' 2>/dev/null && echo "find $(command -v find)"
exit 0`;

const NEEDED = { python3: 'Python 3.9 or later with its whole standard library', bash: 'bash', cp: 'cp' };
const LIMITS = {
  git: 'The image has no git, so a copy has no repository.',
  rg: 'The image has no ripgrep, so the agent searches with commands and not with its search tool.',
  find: 'The image has no GNU find, so the agent lists folders with commands, and ignored files cannot be applied by name.',
};

function refusal(name: string, reason: string): Failure {
  return new Failure('container_unavailable', `The image ${name} cannot be used. ${reason}`);
}

/**
 * Pins an image that the machine has to its digest, and finds out in a container whether it has what a sandbox needs.
 * Nothing is pulled. `sources` are the addresses of the usual package registries.
 */
export async function pinProjectImage(
  { runtime, arch }: ContainerMachine,
  name: string,
  sources: readonly string[],
  runInImage: RunInImage,
): Promise<ContainerImage> {
  const [{ Id, Architecture, Config }] = await runtime
    .query(['image', 'inspect', name], ImageInspection)
    .catch((error) => {
      if (!/no such (image|object)|image not known/i.test(getErrorMessage(error))) throw error;
      const pull = runtime.describeCommand('pull', name);
      throw refusal(
        name,
        `${runtime.label} does not have it, and Guesthouse pulls nothing. Build it, or run "${pull}".`,
      );
    });
  if (Architecture !== arch) throw refusal(name, `It is for ${Architecture}, and the machine is ${arch}.`);
  const digest = toDigest(Id);
  const survey = await runInImage(digest, ['/bin/sh', '-c', SURVEY_SCRIPT]).catch((error) => {
    if (!/\/bin\/sh.*(no such file|not found)/is.test(getErrorMessage(error))) throw error;
    throw refusal(name, 'It has no /bin/sh.');
  });
  const found = new Map([...survey.matchAll(/^(\w+) (\/\S{1,200})$/gm)].map(([, program, path]) => [program, path]));
  const listMissing = (texts: Record<string, string>): string[] =>
    Object.entries(texts).flatMap(([program, text]) => (found.has(program) ? [] : text));
  const [python3, missing] = [found.get('python3'), listMissing(NEEDED)];
  if (!python3 || missing.length > 0)
    throw refusal(name, `It lacks ${missing.join(', and ')}. Add that, and name it again.`);
  const variables = (Config?.Env ?? []).map((entry) => /^([^=]+)=(.*)$/s.exec(entry)?.slice(1) ?? []);
  return {
    ...{ digest, name, sources: [...sources], limits: listMissing(LIMITS) },
    programs: { python3, rg: found.get('rg') ?? null, find: found.get('find') ?? null },
    variables: Object.fromEntries(variables.filter((pair) => pair.length === 2)),
  };
}
