// The parts of Node that the adapter uses, so that checking it needs no package.
declare module "node:*";
declare const process: {
  pid: number;
  argv: string[];
  env: Record<string, string | undefined>;
  execPath: string;
  exitCode: number;
};
declare const Buffer: { from(text: string): Uint8Array };
