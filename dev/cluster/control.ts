// How a test or a shell asks the hub to act on a node.
import { once } from "node:events";
import { createServer, type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import { filesIn, nodeNamed } from "./layout";
import { ACTIONS, type Action, type Nodes } from "./nodes";

export async function serveControl(socket: string, nodes: Nodes): Promise<void> {
  const act = async (url = ""): Promise<void> => {
    const [, word, name] = url.split("/");
    const action = ACTIONS.find((one) => one === word);
    if (!action) throw new Error(`Usage: nodes ${ACTIONS.join("|")} NODE`);
    await nodes[action](nodeNamed(name));
  };
  const server = createServer(({ url }, response) => {
    act(url).then(
      () => response.end(),
      (error: Error) => response.writeHead(400).end(error.message),
    );
  });
  await once(server.listen(socket), "listening");
}

export async function actOnNode(dir: string, action: Action, node: string): Promise<void> {
  const path = `/${encodeURIComponent(action)}/${encodeURIComponent(node)}`;
  const sent = request({ socketPath: filesIn(dir).control, method: "POST", path, agent: false }).end();
  const [response] = (await once(sent, "response")) as [IncomingMessage];
  const complaint = await text(response);
  if (response.statusCode !== 200) throw new Error(complaint);
}
