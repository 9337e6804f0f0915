// This program prints the PATH of the user's login shell. shell-env cannot end a shell that hangs, so it runs here, in a
// process group that the engine can kill.
import { shellEnv } from 'shell-env';

// Without a shell's name, the library tries the account's shell, and then zsh and bash.
const { PATH = '' } = await shellEnv(process.env.SHELL).catch(() => shellEnv());
process.stdout.write(PATH);
