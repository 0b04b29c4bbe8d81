package peer;

import jakarta.jws.Oneway;
import jakarta.jws.WebMethod;
import jakarta.jws.WebParam;
import jakarta.jws.WebService;
import jakarta.jws.soap.SOAPBinding;

/** A one-way service whose SOAP Body is a single element with text. */
@FunctionalInterface
@WebService(targetNamespace = "urn:shop")
@SOAPBinding(parameterStyle = SOAPBinding.ParameterStyle.BARE)
public interface Orders {
  @Oneway
  @WebMethod(action = "urn:shop:order")
  void order(@WebParam(name = "order", targetNamespace = "urn:shop") String text);
}
