// The extension that `install pi` wrote in version 0.1.0 imports this path.
export { offerTools } from "../../hosts/pi/tools.js";
