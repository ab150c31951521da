import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { version } from "../../package.json";
import { cli, withFolder } from "../support/cli";

test("--version prints the package's version", async () => {
  expect(await cli(["--version"])).toEqual({ code: 0, stdout: `${version}\n`, stderr: "" });
});

test.each([
  [[]],
  [["import"]],
  [["report"]],
  [["preview"]],
  [["drift"]],
  [["doctor"]],
  [["snapshot"]],
  [["snapshots"]],
  [["upload"]],
  [["usage"]],
])("%j --help gives usage and exit codes", async (command) => {
  const result = await cli([...command, "--help"]);
  expect(result).toEqual({ code: 0, stdout: expect.stringMatching(/^Usage: [\s\S]*Exit codes:/), stderr: "" });
});

test.each([
  [[], /Name a command/],
  [["imprt"], /Did you mean "import"/],
  [["import", "--fille", "x"], /Did you mean "--file"/],
  [["import", "--file"], /--file.*missing/],
  [["import", "--context", ""], /--context needs a value/],
  [["import", "-f", "x", "-l", "a=b"], /--selector is for the cluster/],
  [["report", "a.json", "b.json"], /Unexpected argument "b.json"/],
  [["report", "--format", "html"], /markdown, text or json/],
  [["report", "--fail-on", "replace,destroy"], /not "destroy"/],
  [["report", "--max-bytes", "10"], /4000 or more/],
  [["report", "--fail-on", "none,delete"], /none only by itself/],
  [["preview", "--stack", "prod"], /no option "--stack".*go after "--"/],
  [["preview", "--", "--refresh=false"], /would undo a flag/],
  [["drift", "--", "--preview-only=false", "--yes"], /would undo a flag/],
  [["drift", "--fail-on", "data-loss"], /shows only drift/],
  [["import", "--state-only"], /Give --file/],
  [["doctor", "vitess"], /Unexpected argument/],
  [["usage", "gp2", "gp3"], /Unexpected argument "gp3"/],
  [["usage", ""], /class's name is empty/],
  [["usage", "--move-to", "gp3"], /needs the class to move from/],
  [["usage", "gp2", "--move-to", "gp2"], /another class/],
  [["usage", "gp2", "--move-to", "GP 3"], /--move-to must/],
  [["usage", "gp2", "--move-to", "gp3", "--json"], /--json/],
  [["snapshot", "vitess/topo"], /--output/],
  [["snapshot", "Vitess/topo", "-o", "a.db"], /NAMESPACE\/NAME.*The namespace must be/],
  [["snapshots"], /NAMESPACE\/NAME/],
  [["snapshots", "vitess/topo", "--secret", "keys"], /--bucket with its options/],
  [["snapshots", "vitess/topo", "--bucket", "s3://b"], /either --secret or --service-account/],
  [["snapshots", "vitess/topo", "--bucket", "b", "--secret", "keys"], /bucket.url: must be "s3:/],
  [["upload", "vitess/saved", "-i", "a.db.gz", "--name", "a.gz"], /not gzipped/],
  [["upload", "vitess/saved.1"], /--input/],
  [["upload", "vitess/saved", "-i", "a.db", "--name", "../a.db"], /cannot be the name on the claim/],
  [["upload", "vitess/saved", "-i", "my $(file).db"], /Give --name/],
])("the command line %j is refused with a code of its own", async (args, message) => {
  expect(await cli(args)).toEqual({ code: 64, stdout: "", stderr: expect.stringMatching(message) });
});

test.each(["import", "doctor"])("%s without a kubeconfig says how to give one", async (command) => {
  expect(await cli([command])).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining("Give --kubeconfig") });
});

test("a kubeconfig in another encoding is refused, and not read with replacement characters", () =>
  withFolder({}, async (folder) => {
    const kubeconfig = join(folder, "config");
    writeFileSync(kubeconfig, "current-context: caf\xe9\n", "latin1");
    const stderr = expect.stringMatching(/^error: The kubeconfig ".*" is neither UTF-8 nor UTF-16/);
    expect(await cli(["doctor", "--kubeconfig", kubeconfig])).toEqual({ code: 1, stdout: "", stderr });
  }));

test("messages spell out the control characters of their input", async () => {
  const { stderr } = await cli(["import", "-f", "\u001b[2Jx"]);
  expect(stderr).toBe("error: \\u001b[2Jx: does not exist.\n");
});
